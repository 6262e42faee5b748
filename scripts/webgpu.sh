#!/usr/bin/env bash
# webgpu.sh COMMAND...: runs the command where Python has ONNX Runtime's WebGPU provider, and Mesa's software Vulkan
# stands in for a GPU. The shaders are those that browsers run, so float16 goes wrong as it does there.
set -euo pipefail

scripts="$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=scripts/setup.sh
source "$scripts/setup.sh"

conda_environment vulkan mesa-lavapipe libvulkan-loader
vulkan="$ONNXPROBE_DEPS/vulkan"
# Only the loader goes on the library path: the environment's other libraries would displace the system's.
mkdir -p "$vulkan/loader"
ln -sf "$vulkan/lib/libvulkan.so.1" "$vulkan/loader/"

ONNXPROBE_PYTHON="$("$scripts/python-env.sh")"
PYTHONPATH="$("$scripts/python-overlay.sh" newest):$("$scripts/python-overlay.sh" webgpu)${PYTHONPATH:+:$PYTHONPATH}"
export ONNXPROBE_PYTHON PYTHONPATH ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1 ORT_DISABLE_TELEMETRY=1
# Without this, the newest transformers wants to fetch kernels from its hub.
export USE_HUB_KERNELS=0
export VK_DRIVER_FILES="$vulkan/share/vulkan/icd.d/lvp_icd.x86_64.json"
export LD_LIBRARY_PATH="$vulkan/loader${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$@"
