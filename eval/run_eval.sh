#!/usr/bin/env bash
# PRM-as-a-Judge 1.5's entry point: each variable that is set becomes its flag.
#   MANIFEST=cases.jsonl PRM_PATH=/path/to/prm bash eval/run_eval.sh
set -euo pipefail
repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

if [[ -z "${MANIFEST:-}" ]]; then
  echo "Error: set MANIFEST to a JSONL manifest or a folder of rollouts." >&2
  exit 2
fi
flags=("--manifest=$MANIFEST" "--output-root=${OUTPUT_ROOT:-$repository/eval/results}")

flag_of() { tr 'A-Z_' 'a-z-' <<<"$1"; }
is_on() { [[ "$(flag_of "$1")" =~ ^(1|true)$ ]]; }
is_off() { [[ "$(flag_of "$1")" =~ ^(0|false)$ ]]; }
pass() {
  for name in "$@"; do
    if [[ -n "${!name:-}" ]]; then flags+=("--$(flag_of "$name")=${!name}"); fi
  done
}
# Where 1.5 kept a file is the default only if the file is there.
default_to() {
  if [[ -z "${!1:-}" && -e "$repository/$2" ]]; then printf -v "$1" %s "$repository/$2"; fi
}

PRM_PATH=${PRM_PATH:-${GRM_PATH:-}}
if [[ -n "$PRM_PATH" && ! -e "$PRM_PATH" && -e "$repository/$PRM_PATH" ]]; then
  PRM_PATH=$repository/$PRM_PATH
fi

case "${PRM:-dopamine}" in
  dopamine)
    default_to PRM_PATH PRM/Robo-Dopamine-GRM-2.0-8B-Preview
    FRAME_INTERVAL=${FRAME_INTERVAL:-72}
    ;;
  robometer)
    default_to PRM_PATH ../PRM/Robometer-4B
    default_to ROBOMETER_ROOT ../robometer
    if [[ -n "${ROBOMETER_ROOT:-}" ]]; then
      default_to ROBOMETER_PYTHON ../env/robometer/bin/python
      default_to ROBOMETER_PYTHON ../../env/robometer/bin/python
    fi
    pass ROBOMETER_{SERVER_URL,SERVER_HOST,SERVER_PORT,ROOT,PYTHON,NUM_GPUS,MAX_WORKERS}
    pass ROBOMETER_{FRAME_STEPS_MICRO_BATCH_SIZE,STARTUP_TIMEOUT_S,FPS,VIEW,TIMEOUT_S}
    for name in ROBOMETER_{AUTO_START,USE_FRAME_STEPS}; do
      if is_off "${!name:-1}"; then prefix=--no-; else prefix=--; fi
      flags+=("$prefix$(flag_of "$name")")
    done
    ;;
esac

TENSOR_PARALLEL_SIZE=${TP_SIZE:-}
pass PRM PRM_PATH GPUS EVAL_MODE FRAME_INTERVAL BATCH_SIZE TENSOR_PARALLEL_SIZE
pass OUTLIER_METHOD SMOOTHING SMOOTHING_WEIGHTS
if is_on "${VISUALIZE:-}"; then
  flags+=(--visualize)
  pass VISUALIZE_MAX_CASES VISUALIZE_OUTPUT_DIR
fi
if is_on "${ALLOW_PARTIAL:-}"; then flags+=(--allow-partial); fi

if [[ -z "${VIRTUAL_ENV:-}" ]]; then default_to PYTHON .venv/bin/python; fi
set -f
# shellcheck disable=SC2086  # EXTRA_ARGS is split into words on purpose
exec "${PYTHON:-python}" "$repository/eval/run_judge.py" eval "${flags[@]}" ${EXTRA_ARGS:-} "$@"
