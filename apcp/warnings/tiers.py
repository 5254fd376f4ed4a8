"""Heavy-pollution tiers, such as China's yellow, orange and red, from forecast daily means."""

from itertools import groupby

from numpy.typing import ArrayLike

from apcp.warnings.standards import Spell, Standard, Tier


def tier_of(daily_means: ArrayLike, standard: Standard) -> Tier | None:
    """The highest tier that these consecutive days call for. None if none does, or the standard has no tiers."""
    levels = standard.level_of(daily_means)

    def is_forecast(spell: Spell) -> bool:
        return any(high and len(list(days)) >= spell.days for high, days in groupby(levels >= spell.level))

    called_for = [tier for tier in standard.tiers if any(all(map(is_forecast, spells)) for spells in tier.when)]
    return called_for[-1] if called_for else None
