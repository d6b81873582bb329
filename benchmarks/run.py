"""Run every benchmark that needs no model and no captures, one after another. `--full` takes their long sizes."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def main():
    failed = []
    for script in sorted(HERE.glob("*.py")):
        source = script.read_text(encoding="utf-8")
        if script.stem in ("run", "agent_eval", "gate", "thresholds") or "def main(" not in source:
            continue
        print(f"\n== {script.stem}", flush=True)
        size = ["--full"] if "--full" in sys.argv and '"--full"' in source else []
        if subprocess.run([sys.executable, script, *size], check=False).returncode:
            failed.append(script.stem)
    sys.exit(f"Did not finish: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
