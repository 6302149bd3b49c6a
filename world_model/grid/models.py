"""The paper's models and ours, each a composition of slots, action attention, transition and aligned loss.

Axes: B samples, K slots, N library objects. An action is 4 x library id + move.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.errors import require_choice
from slotpush.world_model.action_attention import KEY_SIZE, ActionAttention, motion_cue_loss
from slotpush.world_model.aligned_loss import aligned_loss, lift, pseudo_inverse
from slotpush.world_model.grid.rivals import SLOT_SIZE, ConvolutionalEncoder, SlotAttention
from slotpush.world_model.grid.slots import APPEARANCE_SIZE, BLANK, THUMBNAIL, Draw, Frames
from slotpush.world_model.layers import mlp
from slotpush.world_model.transition import GraphTransition

MOVES = 4
LEARNED_STATE = 4  # numbers in a slot's state, as in the paper
MARGIN, SIGMA = 1.0, 0.5  # of the paper's contrastive loss
MOVED = 0.3  # of an object's width: far above the jitter of a centroid, far below a move


@dataclass(frozen=True)
class Recipe:
    """What a model is made of. The defaults are `slotpush`."""

    learned_state: bool = False  # the paper's state and contrastive loss, in place of position and motion cue
    library_rows: bool = False  # run the transition on N rows and not on K slots
    extraction: bool = True  # otherwise the slots are K pieces of one vector, read from the whole image
    routed: bool = True  # M hands each action to its slot; otherwise every slot gets the id and the move
    aligned: bool = True  # M lifts the slots to library rows; otherwise frames are compared in slot order
    inverted: bool = False  # lift by M's pseudo-inverse and not by its transpose
    equivariant: bool = True
    encoder: str = "votes"  # or one of the paper's own: "slot attention" or "convolutional"


RECIPES = {
    "slotpush": Recipe(),
    "exact": Recipe(library_rows=True),
    "howm": Recipe(learned_state=True),
    "howm-pinv": Recipe(learned_state=True, inverted=True),
    "k-slot": Recipe(learned_state=True, routed=False, aligned=False),
    "howm-slot-attention": Recipe(learned_state=True, encoder="slot attention"),
    "c-swm": Recipe(learned_state=True, library_rows=True, aligned=False, encoder="convolutional"),
    "c-swm-k": Recipe(learned_state=True, routed=False, aligned=False, encoder="convolutional"),
    # With no objects there are no positions to predict, so this one must learn its state. Its pieces keep
    # their order, so there is nothing to align.
    "no-extraction": Recipe(learned_state=True, extraction=False, aligned=False),
    "no-binding": Recipe(routed=False),
    "no-equivariance": Recipe(equivariant=False),
}


@dataclass(frozen=True)
class Latent:
    """A frame as the transition sees it. For `exact`, read N for K, and for a learned state, K + 1."""

    state: Tensor  # (B, K, D): what the transition changes
    context: Tensor  # (B, K, any): what it only reads
    present: Tensor  # (B, K)
    binding: Tensor  # (B, K + 1, N): the paper's M
    rows: Tensor  # (B, K, any): the binding that lifts the state to rows that all frames share

    def lifted(self) -> Tensor:
        return lift(self.state, self.rows).flatten(1)


class FlatTransition(nn.Module):
    """One network over the concatenated slots, so that their order matters."""

    def __init__(self, slots: int, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.network = mlp(slots * inputs, width, width, width, slots * outputs)

    def forward(self, states: Tensor, actions: Tensor, present: Tensor, relations: Tensor) -> Tensor:
        change = self.network(torch.cat([states, actions], 2).flatten(1))
        return change.unflatten(1, (states.shape[1], -1)) * present[..., None]


class GridModel(nn.Module):
    def __init__(
        self, name: str, library_size: int, slots: int, width: int, draw: Draw | None = None
    ) -> None:
        """The paper's own encoders read pixels, and so need `draw`."""
        super().__init__()
        require_choice("model", name, RECIPES)
        self.recipe = recipe = RECIPES[name]
        self.library_size, self.slots = library_size, slots
        self._draw, plain = draw, recipe.encoder == "slot attention"
        self.attention = ActionAttention(library_size, SLOT_SIZE if plain else APPEARANCE_SIZE, MOVES, width)
        state, context = (LEARNED_STATE, 0) if recipe.learned_state else (2, APPEARANCE_SIZE)
        if plain:
            self.slot_attention = SlotAttention(slots + 1)
        if recipe.encoder == "convolutional":
            self.convolutional = ConvolutionalEncoder(
                library_size if recipe.library_rows else slots, width, state
            )
        elif recipe.learned_state:
            self.to_state = nn.Linear(SLOT_SIZE if plain else 2 + APPEARANCE_SIZE, state)
        if not recipe.extraction:
            self.whole_image = mlp(3 * THUMBNAIL**2, 2 * width, slots * (2 + APPEARANCE_SIZE))
        if not recipe.routed:
            self.whole_action = nn.Linear(library_size + MOVES, KEY_SIZE)
        inputs = state + context + KEY_SIZE
        self.transition: nn.Module = (
            GraphTransition(inputs, state, width, width // 2, relation_size=2 * state + 1)
            if recipe.equivariant
            # Twice as wide, since one network must do the work of K.
            else FlatTransition(slots, inputs, state, 2 * width)
        )

    def observe(self, frames: Frames) -> Latent:
        if self.recipe.encoder != "votes":
            assert self._draw is not None
            return self._observe_pixels(self._draw(frames.boards))
        position, appearance, present = self._slots(frames)
        if self.recipe.learned_state:
            return self._observe_as_the_paper(position, appearance, present)
        binding = self.attention.by_identity(appearance, present).exp()
        if self.recipe.library_rows:
            owned = torch.zeros_like(binding).scatter(1, binding.argmax(1, keepdim=True), 1.0)[:, :-1]
            rows = _identity(self.library_size, len(present))
            binding = F.pad(rows, (0, 0, 0, 1))
            return Latent(lift(position, owned), lift(appearance, owned), owned.any(1), binding, rows)
        return Latent(position, appearance, present, binding, binding[:, :-1])

    def _observe_as_the_paper(self, position: Tensor, appearance: Tensor, present: Tensor) -> Latent:
        """The background is a slot like the others, with a query, a state and a share of the action.

        Were it a row that swallows actions, the aligned loss alone would send many objects there for good.
        """
        last = (0, 0, 0, 1)
        position, appearance = F.pad(position, last), F.pad(appearance, last, value=BLANK)
        present = F.pad(present, (0, 1), value=True)
        binding = self.attention.by_identity(appearance, present)[:, :-1].softmax(1)
        rows = pseudo_inverse(binding) if self.recipe.inverted else binding
        if not self.recipe.aligned:
            rows = _identity(self.slots + 1, len(present))
        state = self.to_state(torch.cat([position, appearance], 2))
        return Latent(state, appearance[..., :0], present, F.pad(binding, last), rows)

    def _observe_pixels(self, images: Tensor) -> Latent:
        """C-SWM has no M: with N slots, slot i takes the actions of id i. Slot Attention is frozen."""
        if self.recipe.encoder == "convolutional":
            state = self.convolutional(images)
            rows = _identity(state.shape[1], len(state))
        else:
            with torch.no_grad():
                slots = self.slot_attention(images)
            state, rows = self.to_state(slots), self.attention.identity_logits(slots).softmax(1)
        present = torch.ones_like(state[..., 0], dtype=torch.bool)
        return Latent(state, state[..., :0], present, F.pad(rows, (0, 0, 0, 1)), rows)

    @property
    def binds_centroids(self) -> bool:
        """Whether its M can be scored and drawn, which takes slots with a place."""
        return self.recipe.aligned and self.recipe.encoder == "votes"

    def binding(self, frames: Frames) -> Tensor:
        """M, (B, K + 1, N)."""
        if self.recipe.learned_state:
            return self.observe(frames).binding[:, :-1]
        return self.attention.by_identity(frames.appearance, frames.present).exp()

    def predict(self, latent: Latent, actions: Tensor) -> Latent:
        """One step. The binding is kept, so a rollout binds all its actions with the first frame's."""
        ids, moves = actions // MOVES, F.one_hot(actions % MOVES, MOVES).float()
        if self.recipe.routed:
            shares = self.attention(latent.binding[torch.arange(len(ids)), :, ids], moves)
        else:
            whole = self.whole_action(torch.cat([F.one_hot(ids, self.library_size), moves], 1))
            shares = whole[:, None].expand(-1, latent.state.shape[1], -1)
        nodes = torch.cat([latent.state, latent.context], 2)
        change = self.transition(nodes, shares, latent.present, _relations(latent.state))
        return replace(latent, state=latent.state + change)

    def rollout(self, frames: Frames, actions: Tensor) -> Tensor:
        """The lifted state after 0 to T of `actions` (B, T): (B, T + 1, any)."""
        latent = self.observe(frames)
        if self.recipe.library_rows:
            # Empty rows send no messages, so a batch from one scene gives the same answer without them.
            used = latent.present.any(0)
            parts = (latent.state, latent.context, latent.present, latent.binding[:, :-1], latent.rows)
            state, context, present, binding, rows = (part[:, used] for part in parts)
            latent = Latent(state, context, present, F.pad(binding, (0, 0, 0, 1)), rows)
        states = [latent.lifted()]
        for step_actions in actions.T:
            latent = self.predict(latent, step_actions)
            states.append(latent.lifted())
        return torch.stack(states, 1)

    def transition_loss(self, now: Latent, actions: Tensor, following: Latent) -> Tensor:
        margin = MARGIN if self.recipe.learned_state else None
        energy = _squared if self.recipe.learned_state else _distance
        predicted = self.predict(now, actions)
        return aligned_loss(predicted.state, now.rows, following.state, following.rows, energy, margin)

    def losses(self, now: Frames, actions: Tensor, following: Frames) -> dict[str, Tensor]:
        terms = {"aligned": self.transition_loss(self.observe(now), actions, self.observe(following))}
        if not self.recipe.learned_state:
            terms |= self._binding_losses(now, actions // MOVES, following)
        return terms

    def _binding_losses(self, now: Frames, ids: Tensor, following: Frames) -> dict[str, Tensor]:
        """The slot that moved is the object that the action named, and so it is no other object.

        The second part sends the ids of absent objects to the background, with no list of those present.
        """
        slot, known = what_moved(now, following)
        samples = torch.arange(len(ids))
        column = self.attention.by_identity(now.appearance, now.present)[samples, :, ids]
        logits = self.attention.identity_logits(now.appearance[samples, slot])
        others = (F.softplus(logits) * (1 - F.one_hot(ids, self.library_size))).sum(1)
        return {"motion_cue": motion_cue_loss(column, slot, known), "other_ids": (others * known).mean()}

    def _slots(self, frames: Frames) -> tuple[Tensor, Tensor, Tensor]:
        if self.recipe.extraction:
            return frames.position, frames.appearance, frames.present
        pieces = self.whole_image(frames.thumbnail / 64).unflatten(1, (self.slots, -1))
        return pieces[..., :2], pieces[..., 2:], torch.ones_like(frames.present)


def what_moved(now: Frames, following: Frames) -> tuple[Tensor, Tensor]:
    """The slot (B,) whose place is left the emptiest in the next frame, and whether it really moved (B,)."""
    gaps = (now.position[:, :, None] - following.position[:, None]).norm(dim=3)
    gaps = gaps.masked_fill(~following.present[:, None], torch.inf).amin(2)
    distance, slot = gaps.masked_fill(~now.present, 0).max(1)
    return slot, distance > MOVED


def _relations(state: Tensor) -> Tensor:
    """Each pair's offset, plain and faded with distance, which makes a neighbour easy to notice."""
    offset = state[:, None] - state[:, :, None]
    near = (-offset.square().sum(3, keepdim=True) / 2).clamp(min=-20).exp()
    return torch.cat([offset / 2, 4 * offset * near, 4 * near], 3)


def _squared(a: Tensor, b: Tensor) -> Tensor:
    """The paper's energy: a mean over the library's rows."""
    return (a - b).square().sum(2).mean(1) / (2 * SIGMA**2)


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """Not squared, so that small errors still count: over a rollout they add up."""
    return ((a - b).square().sum((1, 2)) + 1e-3).sqrt()


def _identity(size: int, batch: int) -> Tensor:
    return torch.eye(size).expand(batch, -1, -1)
