"""The devices and the ways of selecting candidates under which an LSH index is timed."""

from bench.context import Context
from bench.report import Section, Target
from bench.table import FORCE_INDEX

SELECTIONS = ("count", "lossy")


def within(times: float | None) -> Target:
    """For times: flash's over the peer's.  None gives the ratio with no target."""
    if times is None:
        return Target("", None, lambda own, peer: own / peer)
    return Target(f"under {times:g}×", lambda ratio: ratio < times, lambda own, peer: own / peer)


def devices(context: Context, section: Section, measure: str, target: Target) -> list[str]:
    """Those asked for that the host has.  A missing GPU is noted in the report."""
    if "gpu" in context.options.devices and not context.has_gpu:
        section.remark(f"{measure} on the GPU", target, "skipped: no GPU")
    return context.devices()


def variants(
    context: Context, section: Section, target: Target
) -> list[tuple[str, dict[str, str]]]:
    return [
        (
            f"{device.upper()}, `{selection}`",
            {**FORCE_INDEX, "flash.device": device, "flash.selection": selection},
        )
        for device in devices(context, section, "query time", target)
        for selection in SELECTIONS
    ]
