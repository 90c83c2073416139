"""A small PyTorch program for `infill record` to record: eager steps, then graph replays.

The program ends without synchronising, to show which kernels the recorder's flush at exit keeps.
"""

import torch

STEPS = 10


def main() -> None:
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = layer.cuda().half().eval()
    batch = torch.randn(4, 128, 512, device="cuda", dtype=torch.half)
    with torch.inference_mode():
        for _ in range(STEPS):
            with torch.cuda.nvtx.range("request"):
                model(batch)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            model(batch)
        for _ in range(STEPS):
            graph.replay()
    print(f"torch {torch.__version__}: {STEPS} eager steps and {STEPS} graph replays")


if __name__ == "__main__":
    main()
