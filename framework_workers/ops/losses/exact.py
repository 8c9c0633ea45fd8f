"""What the losses mean. For all but one, that is their formula."""

from __future__ import annotations

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array
from framework_workers.ops.definitions import by_formula, defines
from framework_workers.ops.losses import sequences

by_formula("nn.l1_loss", "nn.mse_loss", "nn.square_error_cost", "nn.smooth_l1_loss", "incubate.identity_loss")
by_formula("nn.binary_cross_entropy", "nn.binary_cross_entropy_with_logits", "nn.sigmoid_focal_loss")
by_formula("nn.log_loss", "nn.kl_div", "nn.poisson_nll_loss", "nn.gaussian_nll_loss", "nn.soft_margin_loss")
by_formula("nn.multi_label_soft_margin_loss", "nn.margin_ranking_loss", "nn.hinge_embedding_loss")
by_formula("nn.cosine_embedding_loss", "nn.triplet_margin_loss", "nn.triplet_margin_with_distance_loss")
by_formula("nn.multi_margin_loss", "nn.multi_label_margin_loss", "nn.cross_entropy", "nn.nll_loss")
by_formula("nn.softmax_with_cross_entropy", "nn.margin_cross_entropy", "nn.dice_loss", "nn.npair_loss")
by_formula("nn.hsigmoid_loss", "nn.adaptive_log_softmax_with_loss", "nn.rnnt_loss")


def _likelihood(probabilities: Array, labels: list[int], blank: int) -> Array:
    """The sum over all paths through the frames that spell the labels, once repeats and blanks are dropped."""
    states = [blank, *(each for label in labels for each in (label, blank))]
    may_skip = xp.asarray([at > 1 and each != states[at - 2] for at, each in enumerate(states)])
    reached = xp.astype(xp.arange(len(states)) == 0, probabilities.dtype)
    for frame in probabilities:
        before = xp.concatenate([xp.zeros((2,), frame.dtype), reached])
        reached = (reached + before[1:-1] + xp.where(may_skip, before[:-2], 0)) * frame[states]
    return xp.sum(reached[-2:])


@defines("nn.ctc_loss")
def ctc_loss(
    log_probs: Array,
    labels: Array,
    input_lengths: Array,
    label_lengths: Array,
    blank: int,
    reduction: str,
    norm_by_times: bool,
    zero_infinity: bool,
) -> Array:
    def of_logs(logs: Array) -> Array:
        rows = zip(xp.moveaxis(xp.exp(logs), 1, 0), labels, input_lengths, label_lengths, strict=True)
        likelihoods = [
            _likelihood(frames[: int(length)], spelt[: int(count)].tolist(), blank)
            for frames, spelt, length, count in rows
        ]
        losses = -xp.log(xp.stack(likelihoods))
        return xp.where(xp.isinf(losses) & zero_infinity, 0, losses)

    return sequences.ctc_loss(xp, of_logs, log_probs, input_lengths, label_lengths, reduction, norm_by_times)
