"""A bulletin that is ready to be addressed and sent."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Mail:
    subject: str  # one line
    text: str
    html: str
    images: dict[str, bytes] = field(default_factory=dict)  # PNG files, which the HTML shows as `cid:KEY`
