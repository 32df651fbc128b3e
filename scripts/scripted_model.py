"""A `command` adapter that answers at once, for the benchmarks and the stored samples.

The last line of its objective is the Python with which it works. It passes an attempt unless the
diff adds the word "again", and finds one fault in a plan that speaks of three steps.

An optional argument is a JSON object that changes its manner: `is_away` reports an outage,
`objects` and `warns` do so in each audit, `tokens` is what each reply costs, `plan` has further
keys of its plans, `reproduction` goes with its finding on a draft, and `answers` are a foreman's
answers to the reports that it knows, each as `[jobs, paused, answer]`.
"""

import json
import sys
from typing import Any

MANNER = json.loads(sys.argv[1]) if len(sys.argv) > 1 else {}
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
        finding["reproduction"] = MANNER.get("reproduction")
        return {"verdict": "REVISE", "findings": [finding | {"correction": "Write the rest."}]}
    if MANNER.get("objects"):
        finding = {"gate": "c1", "artifact": packet["files"][0], "evidence": "It is short."}
        finding |= {"correction": "Write more."} | ({"kind": "risk"} if "handoff" in packet else {})
        return {"verdict": "REVISE", "findings": [finding]}
    why = "The diff shows it."
    warning = {"warning": "It may be too short."} if MANNER.get("warns") else {}
    return warning | {
        "verdict": "PASS",
        "criteria": [{"id": it["id"], "met": True, "why": why} for it in packet["criteria"]],
        "flags": [{"id": it["id"], "justified": True, "why": why} for it in packet["flags"]],
        "evidence_refs": packet["evidence"],
    }


def oversee(report: dict[str, Any]) -> dict[str, Any]:
    for jobs, paused, right in MANNER.get("answers", []):
        if jobs == report["jobs"] and paused == report.get("paused"):
            return {"reason": "It is a known case.", **right}
    if "answers" in MANNER and report.get("failures"):
        shard = report["failures"][0]["shard"]
        return {"action": "requeue", "shard": shard, "reason": "It was an accident."}
    return {"action": "none", "reason": "It will pass."}


def answer(packet: dict[str, Any]) -> dict[str, Any]:
    if MANNER.get("is_away"):
        return {"error": {"kind": "outage", "message": "It is down."}}
    match packet["role"]:
        case "plan":
            return {"plan": "Do as it says.", "criteria": [], **MANNER.get("plan", {})}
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
            return oversee(packet["report"])
        case "judge":
            score = {"criterion": "r1", "why": "It is clear.", "score": 3}
            return {"scores": [score | {"label": it["label"]} for it in packet["alternatives"]]}
        case "propose":
            steps = [{"id": "a", "objective": "Write", "allow": ["a"]}]
            return {"reason": "none", "why": "It is small.", "criteria": ["Done"], "steps": steps}
        case _:
            return {"remedies": []}


if __name__ == "__main__":
    reply = answer(json.load(sys.stdin))
    if "tokens" in MANNER:
        reply["usage"] = {"input_tokens": MANNER["tokens"], "output_tokens": 0}
    print(json.dumps(reply))
