"""What a reader does in JupyterLab."""

import nbformat


class Lab:
    def __init__(self, page, path, url, token):
        self.page, self.path, self._url, self._token = page, path, url, token

    def run(self, *cells):
        """Open a notebook of these cells and run it. Returns the first widget."""
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        self.open(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells], metadata=kernel))
        self.command("notebook:run-all-cells")
        view = self.page.locator(".ckbook-view").first
        view.wait_for(timeout=60_000)
        return view

    def open(self, notebook):
        nbformat.write(notebook, self.path)
        self.page.goto(f"{self._url}lab/workspaces/{self.path.stem}/tree/{self.path.name}?token={self._token}")
        idle = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        self.page.wait_for_function(idle, timeout=120_000)
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments]
        )

    def close(self):
        self.page.evaluate("window.jupyterapp?.serviceManager.sessions.shutdownAll()")
        self.page.close()


def cell_position(view, row, column, grid=0):
    """The canvas, and the centre of a cell on it."""
    canvas = view.locator("canvas").nth(grid)
    canvas.wait_for()
    canvas.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    cell, left, top = (float(canvas.get_attribute(f"data-{name}")) for name in ("cell", "left", "top"))
    return canvas, {"x": left + (column + 0.5) * cell, "y": top + (row + 0.5) * cell}


def hover(view, row, column, grid=0):
    canvas, position = cell_position(view, row, column, grid)
    canvas.hover(position=position)
    return view.locator(".ckbook-readout").nth(grid)


def click(view, row, column, grid=0):
    canvas, position = cell_position(view, row, column, grid)
    canvas.click(position=position)


def lit_cells(view, rows, columns, grid=0):
    """The cells that are painted opaque, read from the canvas's pixels."""
    script = """(canvas, [rows, columns]) => {
        const [cell, left, top] = ["cell", "left", "top"].map((name) => Number(canvas.dataset[name]));
        const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const lit = [];
        for (let r = 0; r < rows; r++) for (let c = 0; c < columns; c++) {
            const [x, y] = [Math.floor(left + (c + 0.5) * cell), Math.floor(top + r * cell + Math.min(2, cell / 2))];
            if (data[4 * (y * width + x) + 3] === 255) lit.push([r, c]);
        }
        return lit;
    }"""
    return view.locator("canvas").nth(grid).evaluate(script, [rows, columns])
