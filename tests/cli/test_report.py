from playwright.async_api import async_playwright

from tests.support import scripted_model as scripted
from tests.support.programs import program
from tests.support.scripted_model import add, calls, topic

MARKUP = "</pre></details><img src=x onerror=alert(1)><script>alert(2)</script>"


async def test_the_report_in_chromium(project, model):
    browser_path = program("chromium")
    project.add_tools([{"name": "odd", "description": MARKUP, "inputSchema": {"type": "object"}}])
    model.script["solver"] = lambda r: (
        calls(("odd", {"text": MARKUP})) if topic(0) in r.user and not r.results else scripted.solve(r)
    )
    model.script["curator"] = lambda request: {
        "operations": [add(f"`{MARKUP}` {task}", task, tools=["odd"]) for task in request.tasks]
    }
    built = await project.set(model={"price": {"input": 10, "output": 10}}).build()
    project.cli("report", "toy", "--out", "page.html")

    async with async_playwright() as playwright:
        page, requests = await (await playwright.chromium.launch(executable_path=browser_path)).new_page(), []
        page.on("request", requests.append)
        await page.goto((project.folder / "page.html").as_uri())
        bullet = page.locator("#" + next(each.id for each in built.bullets if each.sources[0].endswith("-1-1")))

        assert not await bullet.locator(".episode").is_visible()
        await bullet.locator("summary").click()
        assert MARKUP in await bullet.locator("pre").inner_text()
        assert await page.locator("img, script").count() == 0
        assert MARKUP in await page.locator("#surprises").inner_text()
        assert await page.locator("#abilities b").all_inner_texts() == ["Can", "Not tried", "Not tried", "Can"]
        assert f"because of no entry {topic(3)}" in await page.locator("#rejected").inner_text()
        coverage, admission, cost = [
            await chart.locator("title").all_text_contents() for chart in await page.locator("svg").all()
        ]

    assert (coverage, admission, len(requests)) == (["2", "2"], ["75%", "75%"], 1)
    assert abs(sum(float(each[1:]) for each in cost) - 0.011 * len(model.requests)) <= 0.01
