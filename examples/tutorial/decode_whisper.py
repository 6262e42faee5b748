"""Transcribes speech with Whisper and with optimum's export of it. Usage: decode_whisper.py MODEL FOLDER SPEECH.wav."""

import sys
import wave

import numpy as np
from transformers import AutoModelForSpeechSeq2Seq, AutoProcessor

import onnxprobe

RATE = 16000

with wave.open(sys.argv[3]) as file:  # one channel of 16 bits
    samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15
    samples = np.interp(np.arange(0, len(samples), file.getframerate() / RATE), np.arange(len(samples)), samples)

model = AutoModelForSpeechSeq2Seq.from_pretrained(sys.argv[1])
processor = AutoProcessor.from_pretrained(sys.argv[2])
prompt = {**processor(samples, sampling_rate=RATE, return_tensors="pt"), "language": "en"}
decoder, encoder = f"{sys.argv[2]}/decoder_model_merged.onnx", f"{sys.argv[2]}/encoder_model.onnx"
print(onnxprobe.decode(model, decoder, prompt, tokenizer=processor.tokenizer, encoder=encoder))
