import numpy as np

from framework_workers.views import View


class AnyOrder(View):
    """The elements of one output may come in any order."""

    def __init__(self, arguments, raw, output):
        super().__init__(arguments, raw)
        self.output = output

    def applies(self):
        return self.arguments["x"].size > 1

    def outputs(self, outputs):
        return outputs | {self.output: np.sort(outputs[self.output])}

    def cotangents(self, drawn):
        return drawn | {self.output: self.raw[self.output]}
