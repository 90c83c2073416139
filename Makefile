# Thin wrappers over the presets in CMakePresets.json. Each installs what it lacks.

.PHONY: build demo test test-all test-gpu service lint bundle results figures paper clean
.NOTPARALLEL:

# Ninja's default of two more jobs than cores runs small machines out of memory.
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)
export CTEST_PARALLEL_LEVEL ?= $(shell nproc)
# With relative paths, ccache can serve one build folder with the objects of another.
export CCACHE_BASEDIR ?= $(CURDIR)

build:
	scripts/install-deps build cuda-if-gpu
	cmake --preset release
	cmake --build --preset program

demo:
	@scripts/demo

# Builds once, and runs all the tests except the slow extras of test-all.
test:
	scripts/install-deps build cuda promtool browser pytorch onnx drivers kubernetes linking
	cmake --preset release
	cmake --build --preset release
	ctest --preset release

# Adds the oldest PyTorch, the install with pip, and two builds under the sanitizers.
test-all: test
	scripts/install-deps sanitizers oldest-pytorch
	for preset in sanitize thread; do \
	  cmake --preset $$preset && cmake --build --preset $$preset || exit; \
	done
	for preset in extended sanitize thread; do ctest --preset $$preset || exit; done

# Builds all that scripts/with-test-gpu needs, and PyTorch to run under it.
test-gpu:
	scripts/install-deps build cuda pytorch
	cmake --preset release
	cmake --build --preset release --target test-gpu

# Starts examples/service on port 8000: on the GPU or, if there is none, on the CPU.
service: test-gpu
	PYTHONPATH=build/python HF_HUB_CACHE=.tools/models .tools/torch-2.16/bin/python examples/service/serve.py

lint:
	scripts/install-deps build cuda lint
	cmake --preset release
	scripts/lint build

bundle:
	scripts/install-deps build cuda
	cmake --preset release
	cmake --build --preset bundle

# Predicts every result again, or those in NAMES, and rewrites the figures in the docs.
results: build
	cmake --build --preset release --target infill-fit-contention infill-fit-scaling
	PYTHONPATH=bench python3 -B -m reproduce $(NAMES)

# Only rewrites the figures in the docs, from the results as they are.
figures:
	PYTHONPATH=bench python3 -B -m reproduce --figures

# Typst cannot list a folder, so it is told which results have been measured.
paper:
	scripts/install-deps typst
	mkdir -p build
	PATH=.tools/typst/bin:$$PATH typst compile --root . paper/infill.typ build/infill.pdf \
	  --input measured="$(basename $(notdir $(wildcard bench/results/measured/*.json)))"

clean:
	rm -rf build build-* dist
