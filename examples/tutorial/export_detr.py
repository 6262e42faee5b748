"""Records DETR's detections on photos, and exports it. Usage: export_detr.py MODEL FOLDER_OF_PHOTOS"""

import sys
from pathlib import Path

import cv2
import torch
from transformers import AutoModelForObjectDetection

import onnxprobe

SIDE, LEAST_SCORE = 320, 0.5
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class Detector(torch.nn.Module):
    """Gives the boxes that are sure enough. How many there are depends on the photo."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.detr = AutoModelForObjectDetection.from_pretrained(name, attn_implementation="eager")

    def forward(self, image: torch.Tensor) -> dict[str, torch.Tensor]:
        found = self.detr(image)
        scores, labels = found.logits[0].softmax(-1)[:, :-1].max(-1)  # the last class is "nothing"
        kept = scores > LEAST_SCORE
        return {"boxes": found.pred_boxes[0][kept], "scores": scores[kept], "labels": labels[kept]}


def read(photo: Path) -> torch.Tensor:
    pixels = cv2.resize(cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return ((torch.from_numpy(pixels) / 255 - MEAN) / DEVIATION).permute(2, 0, 1)[None].contiguous()


model = Detector(sys.argv[1]).eval()
images = [read(photo) for photo in sorted(Path(sys.argv[2]).iterdir())]
with torch.no_grad(), onnxprobe.record(model, "detr/calls"):
    for image in images:
        model(image)
torch.onnx.export(model, (images[0],), "detr/model.onnx", output_names=["boxes", "scores", "labels"], verbose=False)
