"""Where a failing line stands, and which other code is likely to cause its failure."""

from loopwatch.analysis.scope.causes import likely_causes
from loopwatch.analysis.scope.regions import Region, enclosing_regions
from loopwatch.analysis.scope.site import LikelyCause

__all__ = ["LikelyCause", "Region", "enclosing_regions", "likely_causes"]
