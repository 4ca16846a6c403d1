"""A ranking's figures in words, the same in the terminal and in every format of the leaderboard."""

import math

from risenv.evaluation.players.stages import Stage
from risenv.evaluation.results.ranking import Row, Table
from risenv.evaluation.results.result import Card

NAMED_DIFFERENCES = 3
_NOTED_SHARE = 0.02
_OPTIONAL = {"inside_share": "In 95% region", "log_likelihood": "Log-likelihood"}


def number(value: float) -> str:
    """Three significant digits."""
    if not math.isfinite(value):
        return "–"
    if value and not 1e-5 <= abs(value) < 1e6:
        return f"{value:.2e}"
    rounded = float(f"{value:.3g}")
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(rounded)))) if rounded else 0}f}"


def metric(row: Row, name: str) -> str:
    """Shares read as percentages."""
    value = row.metric(name)
    is_share = name.endswith(("over_1m", "share", "lost"))
    return f"{100 * value:.1f}%" if is_share and math.isfinite(value) else number(value)


def rank(row: Row) -> str:
    """With `=` where a paired test cannot tell the row from another of its class."""
    return "–" if row.rank is None else f"{row.rank}{'=' if row.ties else ''}"


def interval(row: Row) -> str:
    return "–" if math.isnan(row.interval[0]) else " to ".join(map(number, row.interval))


def seeds(row: Row) -> str:
    return f"{len(row.results)} seeds, s.d. {number(row.seed_spread)}" if len(row.results) > 1 else ""


def geometry(row: Row) -> str:
    return {True: "yes", False: "no", None: "?"}[row.first.card.reads_geometry]


def given(card: Card) -> str:
    """The data that a tracker learned from."""
    if card.reference:
        return "the truth"
    text = ""
    for stage in card.stages:
        text += (text and (" mixed with " if stage.mixed else ", then ")) + _stage(stage)
    if card.differs:
        text += f"; {differences(card)}"
    return text or ("undeclared" if card.learns or card.weights_hash else "nothing")


def _stage(stage: Stage) -> str:
    if stage.action == "undeclared":
        return f"undeclared weights ({stage.learner})"
    if stage.action == "adapt":
        return f"{stage.labelled:,} labelled and {stage.unlabelled:,} unlabelled of {stage.domain}"
    text = (
        f"{stage.labelled:,} episodes of {stage.domain}" if stage.labelled else f"training on {stage.domain}"
    )
    return f"{text} with their noise-free channels" if stage.channels else text


def differences(card: Card) -> str:
    """How the domain differs from the one that a tracker learned from, if it does."""
    named, more = ", ".join(card.differs[:NAMED_DIFFERENCES]), len(card.differs) - NAMED_DIFFERENCES
    return named and f"differs in {named}" + (f" and {more} more" if more > 0 else "")


def score_heading(table: Table) -> str:
    return f"Score ({table.task.unit})"


def score_name(table: Table) -> str:
    return f"{table.task.score_name(table.first.headline)} ({table.task.unit})"


def caption(table: Table) -> str:
    better = "higher" if table.task.higher_is_better else "lower"
    return f"{score_name(table)} on {table.first.episodes:,} test episodes; {better} is better."


def figures(table: Table) -> dict[str, str]:
    """The metrics beside the score, with their headings. An online score needs no online column."""
    repeats_score = "online" if table.first.headline.startswith("online") else None
    columns = {name: head for name, head in table.task.columns.items() if name != repeats_score}
    some_have = {
        name: head for name, head in _OPTIONAL.items() if any(name in each.metrics for each in table.results)
    }
    return columns | some_have | {"ms_per_step": "ms/step"}


def scored(table: Table) -> dict[str, list[Row]]:
    """The rows that have a score, by class."""
    classes: dict[str, list[Row]] = {}
    for row in table.rows:
        if row.unscored is None:
            classes.setdefault(row.first.category, []).append(row)
    return classes


def notes(table: Table) -> list[tuple[str, str]]:
    """Each tracker that has no score, or not all of one, and why."""
    found = [(row.name, f"{row.unscored.status}: {row.unscored.note}") for row in table.rows if row.unscored]
    if gaps := max((result.metrics.get("unscored_steps", 0) for result in table.results), default=0):
        found.append(("Gaps", f"{gaps:,} steps have no truth and are not scored."))
    if dark := max((result.metrics.get("unreached_share", 0) for result in table.results), default=0):
        found.append(
            ("No path", f"{dark:.1%} of the steps are at places that no path reaches. They are scored.")
        )
    floor = table.first.configuration.get("recording", {}).get("uncovered", {})
    if floor.get("share", 0) >= _NOTED_SHARE:
        found.append(
            (
                "New floor",
                f"{floor['share']:.0%} of the test steps are over {floor['beyond']:g} m from every training "
                "step, so a learner's score there is for floor that it never saw.",
            )
        )
    if any(row.first.dependence and not row.unscored and math.isnan(row.interval[0]) for row in table.rows):
        found.append(("Intervals", "none, since the walk is too short or the test points are too few."))
    return found
