import asyncio

import aiohttp
import pytest
from yarl import URL

from slotpush import SlotpushError
from slotpush.workflows.view import server
from slotpush.workflows.view.server import Exchange, serve


@pytest.fixture
def served():
    exchange = Exchange()
    with serve(exchange, "127.0.0.1", 0) as address:
        yield exchange, URL(address)


def talk(address, script, origin=None, key=None):
    async def run():
        url = address.with_path("/socket").with_query(key=address.fragment if key is None else key)
        async with (
            aiohttp.ClientSession() as client,
            client.ws_connect(url, origin=origin or str(address.origin())) as page,
        ):
            return await script(page)

    return asyncio.run(run())


@pytest.mark.parametrize(
    "stranger", [{"origin": "http://other.example"}, {"origin": "null"}, {"key": ""}, {"key": "gu\u00e9ss"}]
)
def test_another_origin_or_a_wrong_secret_is_turned_away(served, stranger):
    exchange, address = served
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        talk(address, lambda page: page.send_json({"kind": "run"}), **stranger)
    assert exchange.next_order(0.05) is None


@pytest.mark.parametrize("last_words", [None, "not JSON", '{"kind": "bar", "corners": [[0, 0], [NaN, 1]]}'])
def test_a_page_that_falls_silent_or_talks_nonsense_loses_its_press(served, monkeypatch, last_words):
    exchange, address = served
    monkeypatch.setattr(server, "SILENCE", 1.0 if last_words is None else 60)

    async def script(page):
        for _ in range(2):  # a double click is one press
            await page.send_json({"kind": "run"})
        press = exchange.next_order(5)
        assert not press.cancel.is_set()
        if last_words:
            await page.send_str(last_words)
        assert press.cancel.wait(5) and exchange.next_order(0) is None

    talk(address, script)


def test_a_port_that_is_taken_is_named(served):
    with (
        pytest.raises(SlotpushError, match="another --host or --port"),
        serve(Exchange(), "127.0.0.1", served[1].port),
    ):
        pytest.fail("It listened.")
