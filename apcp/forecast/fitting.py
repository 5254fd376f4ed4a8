"""Which copies of each member are fitted, on which hours, and which of them on a given night."""

import logging
from collections.abc import Iterator

from apcp.errors import InputError
from apcp.features.cases import Cases
from apcp.forecast.member import Member
from apcp.forecast.model import Model
from apcp.forecast.roster import CORE, EXTRA, WHOLE
from apcp.forecast.split import FOLDS, Split
from apcp.progress import Progress
from apcp.settings.forecast import ForecastSettings

WHOLE_COPIES = 2
_ROUNDS = FOLDS + WHOLE_COPIES
Copies = dict[str, list[Member]]
_log = logging.getLogger(__name__)


def fit_members(
    cases: Cases, split: Split, settings: ForecastSettings, *, previous: Model | None, night: int, progress: Progress
) -> tuple[Copies, Copies]:
    """`Model.members` and `Model.stand_ins`. A `previous` copy is kept unless it is its turn."""
    earlier = {
        name: [*previous.stand_ins.get(name, ()), *copies] for name, copies in previous.members.items()
    } if previous else {}  # fmt: skip
    fitted: Copies = {member.name: [] for member in (*CORE, *EXTRA)}
    for number, (fit, tune, members) in enumerate(_rounds(cases, split)):
        for done, member in enumerate(members):
            if member.name not in fitted:
                continue
            progress(member.name, (number + done / len(members)) / _ROUNDS)
            copy = earlier[member.name][number] if member.name in earlier else None
            try:
                if copy is None or _is_due(member, number, night):
                    seed = settings.seed * _ROUNDS + number
                    copy = member.fit(fit, tune, previous=copy, effort=settings.effort, seed=seed)
                fitted[member.name].append(copy)
            except Exception:
                _log.warning("The member %s could not be fitted and is left out.", member.name, exc_info=True)
                del fitted[member.name]
    if not any(member.name in fitted for member in CORE):
        raise InputError("No model could be fitted: the record has too many gaps. Import or backfill more history.")
    return (
        {name: copies[FOLDS:] or copies for name, copies in fitted.items()},
        {name: copies[:FOLDS] for name, copies in fitted.items() if len(copies) > FOLDS},
    )


def _rounds(cases: Cases, split: Split) -> Iterator[tuple[Cases, Cases, tuple[type[Member], ...]]]:
    """The cases to fit and tune on, and the members that get a copy from them."""
    for fold in range(FOLDS):
        fit, tune = cases.take(split.fit(cases.hour, fold)), cases.take(split.tune(cases.hour, fold))
        yield fit, tune, CORE + EXTRA if fold == 0 else CORE
    for _ in range(WHOLE_COPIES):
        yield cases, cases.take(slice(0)), WHOLE


def _is_due(member: type[Member], copy: int, night: int) -> bool:
    """Each night refits one copy of each core member, and a share of the others."""
    if member in EXTRA:
        return EXTRA.index(member) % FOLDS == night % FOLDS
    return copy == night % (_ROUNDS if member in WHOLE else FOLDS)
