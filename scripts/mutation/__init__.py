"""The parts of scripts/mutate."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
