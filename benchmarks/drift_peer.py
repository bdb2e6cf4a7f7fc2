"""Evidently on two Parquet files, by the method named. Prints the columns that drifted."""

import json
import os
import sys

os.environ["EVIDENTLY_DISABLE_TELEMETRY"] = os.environ["DO_NOT_TRACK"] = "1"

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

baseline, current = map(pd.read_parquet, sys.argv[1:3])
found = Report([DataDriftPreset(method=sys.argv[3])]).run(current, baseline).dict()["metrics"]
columns = [one for one in found if "column" in one["config"]]
print(json.dumps([one["config"]["column"] for one in columns if one["value"] >= one["config"]["threshold"]]))
