"""Who is in the ensemble. A new member is one file in `members/` and one entry here."""

from apcp.forecast.member import Member
from apcp.forecast.members.cnn import Cnn
from apcp.forecast.members.elm import Elm
from apcp.forecast.members.elman import Elman
from apcp.forecast.members.genetic import Genetic
from apcp.forecast.members.kernel import Kernel
from apcp.forecast.members.lstm import Lstm
from apcp.forecast.members.median_trees import MedianTrees
from apcp.forecast.members.network import Network
from apcp.forecast.members.reversion import Reversion
from apcp.forecast.members.ridge import Ridge
from apcp.forecast.members.trees import Trees

# Fitted once for each fold, and averaged. They are weighed on the whole record.
CORE: tuple[type[Member], ...] = (Network, Trees, MedianTrees, Kernel, Ridge, Reversion)
# Fitted once, and given a share where they improve on the core in the first fold's tune period.
EXTRA: tuple[type[Member], ...] = (Cnn, Lstm, Elman, Elm, Genetic)
# Those of the core that never stop early, and so can serve with copies fitted on the whole record.
WHOLE: tuple[type[Member], ...] = (Network,)
# Those of the core that say where the quantiles lie. The others aim at the mean, which a few episodes sway.
MIDDLE: tuple[type[Member], ...] = (Network, MedianTrees, Kernel, Ridge)
MEMBERS = {member.name: member for member in (*CORE, *EXTRA)}
