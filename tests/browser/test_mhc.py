import pytest

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect


def test_every_mhc_widget_answers_its_controls(lab):
    lab.run(
        "from ckbook import bench, viz\nviz.StreamMixing()",
        "viz.SinkhornSteps([[0, 0], [-30, 0]])",
        "viz.GainOverDepth()",
        "viz.TrainingCurves(bench.shipped_training())",
        "viz.MhcTraffic(bench.shipped('mhc'))",
    )
    mixing, sinkhorn, gain, training, traffic = (lab.page.locator(".ckbook-view").nth(i) for i in range(5))
    before = [view.locator("img").get_attribute("src") for view in (mixing, sinkhorn, gain, training, traffic)]

    mixing.get_by_label("res", exact=True).select_option("rotate")
    mixing.get_by_label("follow").select_option("y0")
    expect(mixing).to_contain_text("y0 = 1 × 4 + 1 × 17.5 = 21.5")
    sinkhorn.locator(".noUi-handle").press("ArrowRight")
    expect(sinkhorn).to_contain_text("Division 1, of the columns: the worst sum is off by 0.33")
    gain.get_by_label("noise").select_option("0")
    expect(gain).to_contain_text("HC 1.00 (worst 1.00)")
    training.get_by_label("learning rate").select_option("0.02")
    expect(training).to_contain_text("diverged")
    traffic.get_by_label("job").select_option("post, 8192 x 4096")
    expect(traffic.get_by_alt_text("Modelled: two passes 17; one pass 9")).to_be_visible()

    for view, image in zip((mixing, sinkhorn, gain, training, traffic), before, strict=True):
        expect(view.locator("img")).not_to_have_attribute("src", image)


def test_the_reader_chooses_the_gpu_of_a_plot(lab):
    view = lab.run("from ckbook import bench, viz\nviz.TokenSweep(bench.all_shipped('mhc_deepseek'))")
    expect(view.get_by_alt_text("Measured on NVIDIA H100")).to_be_visible()
    view.get_by_label("measured on").select_option("NVIDIA H200")
    expect(view.get_by_alt_text("Measured on NVIDIA H200")).to_be_visible()
