"""Reading and driving the dashboard's pages in a browser."""

from urllib.parse import parse_qs

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>发送"
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


def figure(within, name):
    return within.locator(f'.readout dt:text-is("{name}") + dd')


def in_view(page, column):
    headings = ["", "Mean", "Std dev", "Min", "Max", "Charge", "Energy", "Samples", "Covered"]
    return page.locator(".selection td").nth(headings.index(column))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def query_of(page):
    return parse_qs(page.url.partition("?")[2])


def cells(rows):
    """The text of each cell, by row."""
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def broken_figures(page):
    """Each number that would part from its unit if a line ended between them."""
    return page.evaluate(
        r"""() => {
          const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
          const broken = [];
          while (walker.nextNode()) {
            const {data, parentElement: parent} = walker.currentNode;
            const wraps = parent.checkVisibility() && getComputedStyle(parent).textWrapMode === "wrap";
            if (wraps && parent instanceof HTMLElement) broken.push(...(data.match(/\d (?:[µm]?[ACs]|days)\b/g) ?? []));
          }
          return broken;
        }"""
    )


def scrolls_sideways(page):
    return page.locator(".scroll:has(table)").evaluate_all(
        "all => all.some(e => e.scrollWidth > e.clientWidth)"
    )


def coloured_pixels(page):
    """How many pixels of the first canvas are the trace's blue."""
    return page.locator("canvas").first.evaluate(
        """canvas => {
          const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          let count = 0;
          for (let n = 0; n < data.length; n += 4) count += data[n + 3] > 100 && data[n + 2] - data[n] > 100;
          return count;
        }"""
    )


def drop(page, name, text):
    carried = page.evaluate_handle(
        "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d }",
        [name, text],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": carried})


def drop_path(page, path):
    """As from a file manager, which can drop a folder too."""
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    # The first move brings up the page's cover, and the second is over that.
    for step in ("dragEnter", "dragOver", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 300, "data": data})


def readout_at(page, x):
    """What the cursor says there. A plot that is built anew knows of the mouse only once it moves."""
    for y in (40, 50):
        page.locator(".u-over").hover(position={"x": x, "y": y})
    return page.locator(".cursor").inner_text()
