"""A `command` adapter that answers at once, for the benchmarks and the stored samples.

The last line of its objective is the Python with which it works. It passes an attempt unless the
diff adds the word "again", and finds one fault in a plan that speaks of three steps.
"""

import json
import sys
from typing import Any

FINDING = {
    "title": "Wrong count",
    "severity": "P2",
    "section": "Steps",
    "finding_type": "error",
    "why_it_matters": "Two are listed.",
    "autofix_class": "gated_auto",
    "confidence": 100,
    "evidence": ["three steps"],
    "suggested_fix": "Say two.",
    "edit": {"old": "three steps", "new": "two steps"},
}


def put(name: str, text: str) -> None:
    with open(name, "w") as file:
        file.write(text)


def audit(packet: dict[str, Any]) -> dict[str, Any]:
    if "\n+again" in packet["diff"]:
        finding = {"gate": "c1", "artifact": packet["files"][0], "evidence": "It is a draft."}
        return {"verdict": "REVISE", "findings": [finding | {"correction": "Write the rest."}]}
    why = "The diff shows it."
    return {
        "verdict": "PASS",
        "criteria": [{"id": it["id"], "met": True, "why": why} for it in packet["criteria"]],
        "flags": [{"id": it["id"], "justified": True, "why": why} for it in packet["flags"]],
        "evidence_refs": packet["evidence"],
    }


def answer(packet: dict[str, Any]) -> dict[str, Any]:
    match packet["role"]:
        case "plan":
            return {"plan": "Do as it says.", "criteria": []}
        case "work":
            exec(
                packet["objective"].splitlines()[-1].strip(),
                {"attempt": packet["attempt"], "put": put},
            )
            return {"status": "done", "summary": ""}
        case "audit":
            return audit(packet)
        case "lens":
            return {"findings": [FINDING] if "three steps" in packet["document"] else []}
        case "foreman":
            return {"action": "none", "reason": "It will pass."}
        case _:
            return {"remedies": []}


if __name__ == "__main__":
    print(json.dumps(answer(json.load(sys.stdin))))
