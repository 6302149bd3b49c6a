import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.formats.push_log import COLUMNS, MAX_ROWS, read_push_log

HEADER = ",".join(COLUMNS)
ROW = "wedge,12.5,-0.02,2.4,12.46,-0.01,12.48,-0.01,12.51,-0.021,2.3"
NAMES = ("wedge", "a, b")


def read(tmp_path, text):
    path = tmp_path / "pushes.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_push_log(path, NAMES)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{ROW}",
        f"\ufeff{HEADER}\r\n\r\n{ROW}\r\n,,,\r\n",
        f"{HEADER}\r{ROW}\r",
        f"Run 3, Tuesday\n\n{HEADER.upper().replace('_', ' ')}\n{ROW}\n",
        f"{HEADER}\n{ROW}".replace(",", ";"),
        f"{HEADER}\n{ROW}".replace(",", "\t"),
        f"sep=;\n{HEADER}\n{ROW}".replace(",", ";").replace(".", ","),
        f"{HEADER}\n{ROW}".replace(",", "\t").replace(".", ","),
        f'{HEADER}\n"' + ROW.replace(",", '","').replace(".", ",") + '"',
        f"{HEADER}\n{ROW}".replace(",", " , ").replace("-", "\N{MINUS SIGN}"),
        "\n".join(",".join(line.split(",")[::-1]) for line in (f"time,{HEADER}", f"17.2,{ROW}")),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, text):
    log = read(tmp_path, text)
    assert log.objects == ("wedge",)
    np.testing.assert_array_equal(log.poses, [[12.5, -0.02, 2.4]])
    np.testing.assert_array_equal(log.pushes, [[12.46, -0.01, 12.48, -0.01]])
    np.testing.assert_array_equal(log.next_poses, [[12.51, -0.021, 2.3]])


def test_a_quoted_name_may_hold_a_comma(tmp_path):
    assert read(tmp_path, f"{HEADER}\n" + ROW.replace("wedge", '"a, b"')).objects == ("a, b",)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROW.replace("2.3", "131.8"), "`next_yaw` is 131.8.*degrees"),
        ("wedge,500,-20,2.4,460,-10,480,-10,510,-21,2.3", "stroke is 20 m long.*millimetres"),
        ("wedge,500,-20,2.4,0.46,-0.01,0.48,-0.01,510,-21,2.3", "from the object.*millimetres"),
        (ROW.replace("12.51", "12510"), "the object moves.*millimetres"),
        (ROW.replace("-0.021", "NaN"), "`next_y` is NaN"),
        (ROW.replace("-0.021", ""), "`next_y` is missing"),
        (ROW.replace("wedge", "Wedge"), "no object 'Wedge'. Did you mean 'wedge'"),
        (ROW.replace("wedge", "cup"), "no object 'cup'. Give a --library"),
        (ROW.replace("12.48", "12.46"), "ends where it starts"),
        (ROW.replace(".", ","), "decimal points"),
        (ROW.replace("12.5,", '"1.012,5",'), "plain number"),
    ],
)
def test_a_bad_row_is_refused_with_its_line_and_cause(tmp_path, row, message):
    with pytest.raises(SlotpushError, match=f"pushes.csv, line 3: .*{message}"):
        read(tmp_path, f"{HEADER}\n{ROW}\n{row}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER.replace('next_yaw', 'nxt_yaw')}\n{ROW}", "Should `nxt_yaw` be `next_yaw`"),
        (f"{HEADER},x\n{ROW},1", "two columns named x"),
        (ROW, "no column object, x"),
        ("", "no column object"),
        (HEADER, "no pushes"),
        (f"{HEADER}\n{ROW}".encode("utf-16"), "Save it as UTF-8"),
        (HEADER + f"\n{ROW}" * (MAX_ROWS + 1), "limit of 10,000 pushes"),
        (HEADER + f"\n{ROW}" * 200_000, "limit of 10,000,000 bytes"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(SlotpushError, match=message):
        read(tmp_path, text)
