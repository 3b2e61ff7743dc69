BIN := .venv/bin
READY := .venv/ready
PYTEST := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .ci/loopback $(BIN)/pytest

# With a sourced ROS 2, the generated interface libraries are found through this path.
export LD_LIBRARY_PATH := $(CURDIR)/.venv/lib$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))

.PHONY: setup demo test test-all checks test-needs reference
setup: $(READY)

$(READY): setup.py requirements-da3.txt package.xml CMakeLists.txt .ci/setup $(wildcard scripts/* msg/* srv/* action/* launch/*.py config/*)
	@.ci/setup
	@touch $@

demo: $(READY)
	@$(BIN)/onecanvas demo $${BAG:+--bag "$$BAG"} $${MODEL:+--model "$$MODEL"}

checks: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# bitsandbytes is for its tests alone: once installed, peft imports it, and it looks for a kernel online.
test-needs: $(READY)
	-@HF_HUB_CACHE=.venv/models $(BIN)/python test/helpers/fetch_models.py
	@$(BIN)/pip install --quiet --no-deps bitsandbytes

test: TIER := $() and not slow
test test-all: $(READY)
	@$(MAKE) --no-print-directory --jobs 2 checks test-needs
	OMP_NUM_THREADS=1 $(PYTEST) -p xdist.plugin -n auto --maxprocesses 4 --dist worksteal -m "not ros$(TIER)"
	OMP_NUM_THREADS=1 $(PYTEST) -p xdist.plugin --dist loadscope --tx '2*popen//python=.ci/loopback $(BIN)/python' -m "ros$(TIER)"

# Rewrites the two files that are generated from the configuration schema.
reference: $(READY)
	$(BIN)/onecanvas config > config/onecanvas.yaml
	$(BIN)/onecanvas config --markdown > docs/settings.md
