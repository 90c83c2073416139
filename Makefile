# Thin wrappers over the presets in CMakePresets.json. Each installs what it lacks.

.PHONY: build demo test test-gpu lint bundle paper clean
.NOTPARALLEL:

# A job for each core: Ninja's default of two more runs small machines out of memory.
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)
export CTEST_PARALLEL_LEVEL ?= $(shell nproc)

build:
	scripts/install-deps build cuda-if-gpu
	cmake --preset release
	cmake --build --preset program

# Exit code 3 means that there is no usable GPU.
demo: build
	@build/bin/infill bench builtin:demo || { [ $$? -eq 3 ] && \
	  echo "No usable GPU, so the same mix runs on the model." && \
	  build/bin/infill predict builtin:demo; }

test:
	scripts/install-deps build cuda promtool browser pytorch drivers
	for preset in release sanitize thread no-cuda; do \
	  cmake --preset $$preset && cmake --build --preset $$preset && ctest --preset $$preset || exit; \
	done

# All that scripts/with-test-gpu needs, and PyTorch to run under it.
test-gpu:
	scripts/install-deps build cuda pytorch
	cmake --preset release
	cmake --build --preset release --target test-gpu

lint:
	scripts/install-deps build cuda lint
	cmake --preset lint
	cmake --build --preset lint

bundle:
	scripts/install-deps build cuda
	cmake --preset release
	cmake --build --preset bundle

# Typst cannot list a folder, so it is told which results have been measured.
paper:
	scripts/install-deps typst
	mkdir -p build
	PATH=.tools/typst/bin:$$PATH typst compile --root . paper/infill.typ build/infill.pdf \
	  --input measured="$(basename $(notdir $(wildcard bench/results/measured/*.json)))"

clean:
	rm -rf build build-* dist
