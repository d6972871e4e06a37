"""Which of the survey's findings the records bear out."""

from collections.abc import Iterable

import pandas as pd

from cl.analysis.findings.claims import CLAIMS, Claim
from cl.analysis.findings.evidence import NOT_RUN, Effect, Evidence, Finding
from cl.analysis.labels import mixed_precision
from cl.runs.result import Result

#: The best evidence first.
PROFILES = ("paper", "full-size", "laptop")

#: The chapter that shows the evidence for each of the survey's findings.
CHAPTERS = {
    "base-network": range(1, 8),
    "capacity": range(8, 11),
    "regularization": range(11, 14),
    "real-world": range(14, 16),
    "task-order": range(16, 17),
    "costs": range(17, 18),
    "appendix": range(18, 21),
}


def chapter_of(number: str) -> str:
    """The chapter with the evidence for a claim, such as `10b`."""
    finding = int(number.rstrip("abcd"))
    return next(name for name, own in CHAPTERS.items() if finding in own)


def verdicts(
    results: Iterable[Result],
    profile: str | None = None,
    chapter: str | None = None,
) -> pd.DataFrame:
    """A row for each claim, or for each of one chapter's.

    A claim is judged on `profile`, else on the first of `PROFILES` that has
    its records. Each row names the runs that it rests on.
    """
    results = list(results)
    profiles = [profile] if profile else PROFILES
    sources = [Evidence(results, name) for name in profiles]
    rows, found = [], {}
    for claim in CLAIMS:
        if chapter in (None, chapter_of(claim.number)):
            for evidence in sources:
                found[claim.number] = evidence.judge(claim.test)
                if found[claim.number].verdict != NOT_RUN:
                    break
            rows.append(_row(claim, found[claim.number], evidence))
    table = pd.DataFrame(rows)
    table.attrs["findings"] = found
    return table


def _row(claim: Claim, finding: Finding, evidence: Evidence) -> dict[str, str]:
    bases = [
        name if data == "tiny-imagenet" else f"{name}, on {data}"
        for data, name in sorted(evidence.asked)
    ]
    reason = finding.explained()
    # An exact effect, such as PackNet's forgetting, is so in any precision.
    effect = finding.effect
    if effect and effect.half != 0 and mixed_precision(evidence.used):
        reason += " The runs mix bfloat16 and float32."
    return {
        "No.": claim.number,
        "Claim": claim.text,
        "Effect": finding.reason or _text(finding.effect),
        "Verdict": finding.verdict,
        "Profile": "; ".join(bases),
        "Seeds": str(min(evidence.seeds, default="–")),
        "Reason": reason,
    }


def _text(effect: Effect | None) -> str:
    if effect is None:
        return "–"
    half = "?" if effect.half is None else f"{effect.half:.1f}"
    return f"{effect.size:z.1f}±{half}"
