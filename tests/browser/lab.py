"""What a reader does in JupyterLab."""

import ast
import json

import nbformat

# Widgets talk to the kernel beside its queue of cells, so a question must first wait for their messages.
_WATCH = """() => {
    window.unanswered = new Set();
    jupyterapp.shell.currentWidget.sessionContext.session.kernel.anyMessage.connect((_, { direction, msg }) => {
        if (direction === "send" && msg.header.msg_type === "comm_msg") unanswered.add(msg.header.msg_id);
        if (msg.content.execution_state === "idle") unanswered.delete(msg.parent_header.msg_id);
    });
}"""
_EVALUATE = """async (expression) => {
    const frame = () => new Promise(requestAnimationFrame);
    do await frame(); while (unanswered.size);
    const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
    let reply;
    do reply = await kernel.requestExecute({ code: "", silent: true, user_expressions: { expression } }).done;
    while (reply.content.status === "aborted"); // just after a cell's error, the kernel turns requests away unrun
    await frame();
    return reply.content.user_expressions.expression;
}"""


class Lab:
    def __init__(self, page, path):
        self.page, self.path = page, path

    def start(self, *cells):
        """Open a notebook of these cells and set it running."""
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        self.open(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells], metadata=kernel))
        self.page.evaluate("() => { window.running = jupyterapp.commands.execute('notebook:run-all-cells') }")

    def run(self, *cells):
        """Run these cells to the end. Returns the first widget."""
        self.start(*cells)
        self.page.evaluate("running")
        view = self.page.locator(".ckbook-view").first
        view.wait_for(timeout=60_000)
        return view

    def open(self, notebook):
        nbformat.write(notebook, self.path)
        self.command("docmanager:open", path=self.path.name)
        idle = "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        self.page.wait_for_function(idle, timeout=120_000)
        self.page.evaluate(_WATCH)

    def evaluate(self, expression):
        """The value of a Python expression in the notebook's kernel, once the widgets have settled."""
        reply = self.page.evaluate(_EVALUATE, f"__import__('json').dumps({expression})")
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return json.loads(ast.literal_eval(reply["data"]["text/plain"]))

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments]
        )

    def close(self):
        self.page.evaluate("""async () => {
            await jupyterapp.serviceManager.sessions.shutdownAll();
            for (const panel of [...jupyterapp.shell.widgets("main")]) if (panel.context) panel.dispose();
        }""")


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
