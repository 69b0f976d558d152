"""What the region pipelines make of constructed scenes."""

import cv2
import numpy as np
import pytest
from helpers import (
    RED,
    YELLOW,
    backdrop,
    iou,
    main_id,
    moving_scene,
    paste,
    same_labels,
    segment,
    textured,
)
from scoring import score_regions
from skimage import data

from streamseg.base import kernels
from streamseg.cli.demo import scene


@pytest.fixture(params=["default", "learned"])
def preset(request):
    if request.param == "learned":
        request.getfixturevalue("network")
    return request.param


def run(pairs, **options):
    images, truths = zip(*pairs, strict=True)
    return segment(images, **options), truths


def ids_of(label, results, truths, least=200):
    pairs = zip(results, truths, strict=True)
    return [main_id(r.labels, t == label) for r, t in pairs if (t == label).sum() >= least]


def test_a_moving_box_and_its_background_keep_their_ids(preset):
    results, truths = run(moving_scene(40), preset=preset)
    for label in (1, 2, 3):
        (region_id,) = set(ids_of(label, results, truths))
        for result, truth in zip(results, truths, strict=True):
            assert iou(result.labels == region_id, truth == label) > 0.9


def test_the_region_table_describes_the_labels():
    images = [cv2.resize(image, (800, 480)) for image, _ in moving_scene(12)]
    result = segment(images)[-1]
    assert result.labels.dtype == np.uint16 and result.labels.shape == (480, 800)
    assert sorted(result.regions) == np.unique(result.labels).tolist()
    for region_id, region in result.regions.items():
        mask = result.labels == region_id
        assert region.area == mask.sum() and region.box == cv2.boundingRect(mask.astype(np.uint8))
        assert region.centroid == pytest.approx(np.argwhere(mask).mean(axis=0)[::-1], abs=0.01)
        assert region.colour == pytest.approx(images[-1][mask].mean(axis=0)[::-1], abs=6)
    box = result.regions[result.labels[240, 280]]
    assert box.born == 0 and box.velocity == pytest.approx((12 * 30, 0), abs=70)


def test_ids_survive_a_pan(preset):
    world, truth = backdrop(120, 400)
    paste(world, truth, 150, 30, (40, 50), RED, 3)
    results, truths = run(
        ((world[:, x : x + 200], truth[:, x : x + 200]) for x in range(0, 140, 5)), preset=preset
    )
    assert [len(set(ids_of(label, results, truths))) for label in (1, 2, 3)] == [1, 1, 1]


@pytest.mark.parametrize("wall", [12, 64])
def test_an_id_survives_passing_behind_a_wall(wall, preset):
    def frames():
        for image, truth in moving_scene(48):
            paste(image, truth, 70, 10, (wall, 100), (90, 90, 90), 4)
            yield image, truth

    results, truths = run(frames(), preset=preset)
    ids = ids_of(3, results, truths, least=36 * 36)
    assert len(set(ids)) == 1
    assert iou(results[-1].labels == ids[0], truths[-1] == 3) > 0.9


@pytest.mark.parametrize("colour", [YELLOW, RED])
def test_a_new_thing_gets_a_new_id(colour, preset):
    def frames():
        for index, (image, truth) in enumerate(moving_scene(30, step=1)):
            paste(image, truth, 230 - 3 * index, 75, (34, 30), colour, 4)
            yield image, truth

    results, truths = run(frames(), preset=preset)
    newcomer = results[-1].regions[ids_of(4, results, truths)[-1]]
    assert newcomer.id not in results[8].regions and 10 < newcomer.born < 24
    assert iou(results[-1].labels == newcomer.id, truths[-1] == 4) > 0.85


def test_a_scene_cut_resets_every_id():
    first = [image for image, _ in moving_scene(8)]
    second = [cv2.resize(data.astronaut(), (200, 120))] * 5
    results = segment(first + second)
    assert [result.index for result in results if result.scene_start] == [0, 8]
    assert min(results[8].regions) > max(max(result.regions) for result in results[:8])
    assert {region.born for region in results[8].regions.values()} == {8}


@pytest.mark.parametrize("noise", [0, 2])
def test_a_static_scene_gives_static_labels(noise, preset):
    rng, image = np.random.default_rng(0), cv2.resize(data.coffee(), (640, 360))
    noisy = [(image + rng.normal(0, noise, image.shape)).clip(0, 255) for _ in range(20)]
    results = segment((frame.astype(np.uint8) for frame in noisy), preset=preset)
    assert len(results[0].regions) > 3
    assert same_labels(results[1:], results[:-1])


def test_granularity_moves_from_few_regions_to_many():
    image = data.astronaut()
    counts = [len(segment(image, granularity=g)[0].regions) for g in (0, 0.25, 0.5, 0.75, 1)]
    assert counts == sorted(counts) and counts[0] <= 8 and counts[-1] >= 60


def test_the_default_follows_the_demos_cut_outs_without_flicker():
    results, truths = run(scene(30))
    assert score_regions(results, (truth + 1 for truth in truths)).flicker < 0.02
    for label in (1, 2, 3):
        (region_id,) = set(ids_of(label, results, truths))
        assert iou(results[-1].labels == region_id, truths[-1] == label) > 0.6


def test_the_paper_preset_keeps_its_quality():
    results, truths = run(moving_scene(12), preset="paper")
    scores = score_regions(results, truths)
    assert scores.vpr.f > 0.75  # 0.91 as measured
    assert scores.flicker < 0.06  # 0.03


def test_granularity_sweeps_the_paper_presets_scale():
    image, _ = next(iter(moving_scene(1)))
    runs = (segment([image], preset="paper", settings={"ncut.granularity": g}) for g in (0, 0.5, 1))
    coarse, middle, fine = (len(result.regions) for (result,) in runs)
    assert coarse < middle < fine


@pytest.mark.parametrize(
    "settings",
    [
        {"clip_buffer.overlap": 0},
        {"clip_buffer.length": 4, "clip_buffer.overlap": 3},
        {"clip_buffer.max_wait_ms": 0},
        {"tracker.method": "models"},
        {"ncut.graph": "neighbours"},
        {"ncut.parts": 1000},
        {"superpixelizer.count": 4},
    ],
    ids=str,
)
def test_the_papers_stages_mix_with_other_settings(frames, settings):
    results = segment(frames[:7], preset="paper", settings=settings)
    assert [result.index for result in results] == list(range(7))
    assert all(result.labels.min() >= 1 for result in results)


def test_the_paper_preset_carries_ids_across_clips():
    results = segment([backdrop()[0]] * 9, preset="paper", settings={"ncut.parts": 2})
    assert {tuple(result.regions) for result in results} == {(1, 2)}


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 500), (500, 1), (37, 53), (5, 8000)])
@pytest.mark.parametrize("grain", [0, 40])
def test_any_shape_and_black_frames_give_one_result_a_frame(preset, shape, grain):
    images = [textured(shape, (0, 0, 0), seed, grain) for seed in range(4)]
    results = segment(images, preset=preset)
    assert [result.labels.shape for result in results] == [shape] * 4
    assert all(result.labels.min() >= 1 for result in results)
    if preset == "default" and not grain:
        assert {tuple(result.regions) for result in results} == {(1,)}


@pytest.mark.parametrize(("length", "overlap"), [(1, 0), (2, 1), (4, 0), (4, 3), (16, 2)])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_every_clip_layout_gives_one_result_a_frame(frames, length, overlap, count):
    settings = {"clip_buffer.length": length, "clip_buffer.overlap": overlap}
    assert [r.index for r in segment(frames[:count], settings=settings)] == list(range(count))


def test_no_kernel_compiles_after_start_up(frames, preset):
    segment(frames[:1], preset=preset)
    before = [len(kernel.signatures) for kernel in kernels.registered]
    segment((cv2.resize(frame, (777, 401)) for frame in frames[:6]), preset=preset)
    assert [len(kernel.signatures) for kernel in kernels.registered] == before


def test_a_thing_that_rests_and_then_moves_keeps_its_id_and_leaves_no_ghost(preset):
    def frames():
        for x in [20] * 70 + list(range(20, 120, 2)):
            image, truth = backdrop()
            paste(image, truth, x, 42, (36, 36), RED, 3)
            yield image, truth

    results, truths = run(frames(), preset=preset)
    for label in (1, 2, 3):
        (region_id,) = set(ids_of(label, results, truths))
        assert iou(results[-1].labels == region_id, truths[-1] == label) > 0.9


def test_a_fixed_cameras_labels_come_back_after_a_passer_by_and_a_change_of_exposure(preset):
    room = cv2.resize(data.coffee(), (320, 180))

    def frames():
        for index in range(130):
            image = cv2.convertScaleAbs(room, alpha=1 - 0.15 * (index > 80))
            paste(
                image,
                np.zeros((180, 320), np.uint8),
                8 * index - 440,
                40,
                (50, 120),
                (200, 90, 20),
                3,
            )
            yield image

    results = segment(frames(), preset=preset)
    assert (results[-1].labels != results[0].labels).mean() < 0.002
    assert results[75].labels[100, 185] not in results[0].regions


def test_a_sky_is_one_region_on_both_sides_of_a_trunk(preset):
    image, truth = backdrop()
    paste(image, truth, 90, 0, (24, 120), (30, 50, 80), 3)
    labels = segment([image] * 2, preset=preset)[-1].labels
    assert labels[20, 30] == labels[20, 170] != labels[20, 100]


def test_two_large_look_alikes_have_ids_of_their_own(preset):
    def frames():
        for index in range(12):
            image, truth = backdrop()
            paste(image, truth, 15 + index, 35, (50, 50), RED, 3)
            paste(image, truth, 135 - index, 35, (50, 50), RED, 4)
            yield image, truth

    results, truths = run(frames(), preset=preset)
    (first,), (second,) = (set(ids_of(label, results, truths)) for label in (3, 4))
    assert first != second


def test_look_alikes_that_part_end_with_ids_of_their_own(preset):
    def frames():
        for index in range(36):
            image, truth = backdrop()
            paste(image, truth, 76 - 2 * index, 45, (24, 24), RED, 3)
            paste(image, truth, 100 + 2 * index, 45, (24, 24), RED, 4)
            yield image, truth

    results, truths = run(frames(), preset=preset)
    left, right = (ids_of(label, results, truths) for label in (3, 4))
    assert left[0] == right[0] and left[-1] != right[-1] and left[0] in (left[-1], right[-1])


def test_surfaces_of_the_same_colours_are_told_apart_by_their_texture():
    y, x = np.indices((120, 200))
    stripes = np.where(np.where(x < 100, y, x) // 2 % 2, 170, 90).astype(np.uint8)
    labels = segment([stripes])[0].labels
    assert iou(labels == labels[60, 30], x < 100) > 0.85


def test_full_hd_outlines_are_sharp_and_the_same_in_any_placement():
    image = cv2.resize(backdrop()[0], (1920, 1080))
    disc = cv2.circle(np.zeros(image.shape[:2], np.uint8), (901, 500), 203, 1, -1) > 0
    image[disc] = RED
    together, apart = (segment([image] * 3, processes=choice) for choice in (False, True))
    assert same_labels(together, apart)
    assert iou(apart[-1].labels == apart[-1].labels[500, 901], disc) > 0.99


@pytest.mark.parametrize("blue", range(150, 200, 4))
def test_a_codecs_faint_step_does_not_split_a_plain_surface(blue):
    image = np.full((120, 200, 3), (blue, 160, 150), np.uint8)
    image[44:60] += np.array([4, 0, 0], np.uint8)
    image[60:] = backdrop()[0][60:]
    labels = segment([image])[0].labels
    assert labels[20, 100] == labels[50, 100] != labels[90, 100]


def test_a_coarse_stuff_region_takes_in_no_far_thing_that_is_unlike_it():
    image, truth = backdrop()
    paste(image, truth, 80, 10, (36, 36), RED, 3)
    labels = segment([image], granularity=0)[0].labels
    assert labels[28, 98] != labels[100, 20]


@pytest.mark.parametrize("grain", [0, 6, 25])
def test_two_bare_walls_of_different_colours_stay_apart(grain, preset):
    walls = np.hstack([textured((180, 160), colour, 1, grain) for colour in (RED, (200, 60, 40))])
    for result in segment((np.roll(walls, 2 * i, axis=0) for i in range(12)), preset=preset):
        assert result.labels[90, 80] != result.labels[90, 240]


def test_patches_that_fade_into_the_wall_all_join_it_together():
    def frames():
        for index in range(26):
            image = textured((120, 200), (150, 150, 150), index, 8)
            for x in range(10, 190, 30):
                image[50:70, x : x + 20] -= np.uint8(max(5, 60 - 8 * index))
            yield image

    results = segment(frames())
    assert len(results[0].regions) == 7 and len(results[-1].regions) == 1


@pytest.mark.parametrize("settings", [{"lrd.iterations": 0}, {"ncut.parts": 10**6}])
def test_the_solver_and_the_cut_can_each_be_left_out(settings):
    results, truths = run(moving_scene(8), settings=settings)
    assert len(set(ids_of(3, results, truths))) == 1
    images = [image for image, _ in scene(12)]
    assert not same_labels(segment(images, settings=settings), segment(images))
