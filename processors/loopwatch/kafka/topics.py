"""The topics that Loopwatch uses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topics:
    """Names under one prefix."""

    envelopes: str
    tool_usage: str
    recommendations: str
    corrections: str
    acks: str
    dead_letters: str
    # Records that arrived on another partition than their project's.
    repartition: str
    changelog: str
    processor_group: str

    @classmethod
    def under(cls, prefix: str) -> "Topics":
        return cls(
            envelopes=f"{prefix}.envelopes",
            tool_usage=f"{prefix}.tool-usage",
            recommendations=f"{prefix}.recommendations",
            corrections=f"{prefix}.corrections",
            acks=f"{prefix}.acks",
            dead_letters=f"{prefix}.dead-letters",
            repartition=f"{prefix}.repartition",
            changelog=f"{prefix}.state-changelog",
            processor_group=f"{prefix}.processor",
        )

    @property
    def sources(self) -> tuple[str, str, str]:
        """What the processor consumes. These and the changelog have one partition count."""
        return self.envelopes, self.tool_usage, self.repartition
