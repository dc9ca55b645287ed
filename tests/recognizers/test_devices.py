import ctypes
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec

import onnxruntime as ort
import pytest

from goalie_sdk.demo import MODEL
from goalie_sdk.errors import DeviceError
from goalie_sdk.recognizers.devices import create_inference_session
from goalie_sdk.training.models import FAMILIES
from tests.support.training_models import get_trained_model_path

# It runs in a subprocess, because the provider reads the environment only once.
WEBGPU_COMPARISON_SCRIPT = """
import json, sys
import numpy as np
from goalie_sdk.demo import island
from goalie_sdk.recognizers import device_selection, devices
from goalie_sdk.recognizers.onnx_model import Model

starts, event_lists = zip(*(island.play(player, seed=9) for player in range(3)))
event_lists = [events[:40] + [e for e in events if hasattr(e, "goal")] for events in event_lists]

def compute_scores(model):
    state, all_scores = [np.stack(arrays) for arrays in zip(*map(model.start, starts))], []
    for step in range(40):
        index = -1 if step % 5 == 4 else step  # more achieved goals than a window has slots
        scores, state = model.step([events[index] for events in event_lists], state)
        all_scores.append(scores)
    return np.array(all_scores)

result = {"auto_device": Model(sys.argv[1]).device, "max_differences": {}}
for path in sys.argv[1:]:
    cpu, gpu = Model(path, device="cpu"), Model(path, device="webgpu")
    assert gpu.device == "webgpu"
    difference = np.abs(compute_scores(cpu) - compute_scores(gpu)).max()
    result["max_differences"][cpu.info.recognizer] = float(difference)

# Present the software adapter as a GPU, so that "auto" measures it.
devices._SESSION_FACTORIES["auto"] |= devices._SESSION_FACTORIES["webgpu"]
measure_step_s, step_times_s = device_selection.measure_step_s, []
def record_step_time(*arguments):
    step_times_s.append(measure_step_s(*arguments))
    return step_times_s[-1]
device_selection.measure_step_s = record_step_time
result["measured_device"] = Model(sys.argv[1]).device
result["step_times_s"] = dict(zip(["webgpu", "cpu"], step_times_s, strict=True))
print(json.dumps(result))
"""

ignore_provider_warning = pytest.mark.filterwarnings("ignore:Specified provider")


def load_demo_model(device):
    return create_inference_session(MODEL.read_bytes(), device)


@pytest.fixture
def no_gpu():
    with suppress(DeviceError):
        load_demo_model("gpu")
        pytest.skip("this machine has a GPU")


@pytest.fixture
def cuda_build_without_libraries(no_gpu, monkeypatch):
    """Makes onnxruntime behave like onnxruntime-gpu on a machine without CUDA's libraries."""
    output = "\033[33mFailed to load libcublas.so.13: not found\033[0m\nPlease install CUDA."
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(ort, "preload_dlls", lambda: print(output))


def has_vulkan_loader():
    try:
        return bool(ctypes.CDLL("libvulkan.so.1"))
    except OSError:
        return False


@pytest.mark.webgpu
def test_webgpu_scores_match_cpu_for_every_family(require, no_gpu, tmp_path_factory):
    require(find_spec("onnxruntime_ep_webgpu"), "onnxruntime-ep-webgpu")
    require(os.environ.get("VK_DRIVER_FILES"), "VK_DRIVER_FILES to name a software Vulkan driver")
    require(has_vulkan_loader(), "libvulkan.so.1")
    paths = [get_trained_model_path(family, tmp_path_factory) for family in FAMILIES]
    env = os.environ | {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}
    command = [sys.executable, "-c", WEBGPU_COMPARISON_SCRIPT, *paths]
    process = subprocess.run(command, env=env, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert result["max_differences"] == pytest.approx(dict.fromkeys(FAMILIES, 0), abs=1e-4)
    assert result["auto_device"] == "cpu"  # "auto" never selects a software adapter
    step_times_s = result["step_times_s"]
    assert min(step_times_s.values()) > 0
    assert result["measured_device"] == min(step_times_s, key=step_times_s.get)


@pytest.mark.parametrize(
    ("device", "expected_hint"),
    [("cuda", "onnxruntime-gpu|nvidia-smi"), ("webgpu", "install"), ("gpu", "CUDA.*WebGPU")],
)
def test_unavailable_gpu_raises_with_hint(no_gpu, device, expected_hint):
    with pytest.raises(DeviceError, match=expected_hint):
        load_demo_model(device)


def test_cuda_on_cpu_build_advises_uninstalling_both_wheels_in_separate_commands(monkeypatch):
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(DeviceError) as error_info:
        load_demo_model("cuda")
    assert re.findall("`python -m pip ([^`]+)`", str(error_info.value)) == [
        "uninstall onnxruntime onnxruntime-gpu",
        'install "onnxruntime-gpu[cuda,cudnn]"',
    ]


@ignore_provider_warning
def test_cuda_without_libraries_raises_with_preload_output(cuda_build_without_libraries, capsys):
    expected = r"did not start.* Failed to load libcublas\.so\.13: not found Please install CUDA\."
    with pytest.raises(DeviceError, match=expected):
        load_demo_model("cuda")
    assert capsys.readouterr().out == ""


@ignore_provider_warning
def test_auto_without_cuda_libraries_prints_nothing(cuda_build_without_libraries, capsys):
    assert load_demo_model("auto")[1] == "cpu"
    assert capsys.readouterr().out == ""


def test_auto_without_gpu_prints_nothing(no_gpu):
    code = f"from goalie_sdk import Model; print(Model({str(MODEL)!r}).device)"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("cpu\n", "")


def test_unknown_device_raises_with_choices():
    with pytest.raises(DeviceError, match="auto, cpu, gpu, cuda, webgpu"):
        create_inference_session(b"", "tpu")
