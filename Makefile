# The one in .python-version if the machine has it, since every extra has a build for that.
PYTHON ?= $(shell python$(file < .python-version) -c 'import sys; print(sys.executable)' 2>/dev/null || echo python3)
VENV := .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest
OLDEST_PYTHON := 3.11
EXTRAS := dev
REQUIREMENTS :=

# One test of each main path.
MAIN_PATHS := \
	tests/test_install.py::test_the_demo \
	tests/test_cli.py::test_all_outputs_agree_with_python \
	tests/test_exports.py::test_all_exports_hold_the_same_labels \
	tests/test_exports.py::test_supervision_takes_the_result \
	tests/test_exports.py::test_labels_go_out_with_their_inputs_header \
	tests/test_inputs.py::test_images_as_users_save_them \
	tests/test_tracking.py::test_the_command_line_and_its_scores \
	tests/test_learned.py::test_regions_keep_their_ids_wherever_the_nodes_run \
	tests/test_learned.py::test_objects_are_followed_lost_and_found \
	tests/test_cameras.py::test_rtsp_gives_fresh_results_in_the_cameras_time \
	tests/test_publishing.py::test_a_subscription_ends_with_its_file \
	tests/test_supervision.py::test_metrics_and_plain_logs \
	tests/test_viewer.py::test_clicks_boxes_layers_and_the_slider \
	tests/test_watch.py::test_every_output_holds_the_same_events \
	tests/test_watch.py::test_the_overlay_writes_any_name \
	tests/test_things.py::test_ids_hold_through_a_crossing \
	tests/test_mqtt.py::test_a_file_gives_its_events_its_counts_and_its_end \
	tests/test_mqtt.py::test_events_wait_for_a_broker_that_comes_late_or_comes_back \
	tests/test_kernels.py

.PHONY: demo test test-lowest

demo: $(VENV)/installed
	$(BIN)/streamseg demo --overwrite
	$(BIN)/streamseg demo --watch --overwrite

test: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/check_types.py
	$(BIN)/pytest

# With caches of its own, so that the old libraries compile the kernels and fetch the network.
test-lowest: $(VENV)/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(OLDEST_PYTHON) $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--requirements pyproject.toml --editable . \
		$(addprefix --extra ,dev learned mqtt ros supervision)
	NUMBA_CACHE_DIR="$(CURDIR)/$(LOWEST)/cache" XDG_CACHE_HOME="$(CURDIR)/$(LOWEST)/cache" \
		$(LOWEST)/bin/pytest $(MAIN_PATHS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRAS)]' $(addprefix -r ,$(REQUIREMENTS))
	touch $@ $(VENV)/installed
