"""Greedy decoding with a reference and a candidate, from text to text."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._commands import locate
from ._reading import load
from ._result import Error, Result
from ._tool import Command, is_path
from ._verify import _call, _record_all, _renamed, _without

_USUAL_STEPS = 32  # as in the tool
_MOST_TEXTS_SHOWN = 4
_ONLY_FOR_DECODE = {"encoder", "html", "reference_encoder", "stop", "text"}


def decode(
    reference: Any, candidate: Any, prompt: Any = None, *, tokenizer: Any = None, steps: int | None = None, **flags: Any
) -> Result:
    """Generates tokens with both models, each on its own cache, and says where they part and whether that is a fault.

    `reference` is a model, a module that has `generate`, or a folder of recorded `generate()` calls, which needs no
    prompt. `prompt` is a text, token ids as [rows, tokens], a dict of inputs, a path, or a list of those. Keywords are
    the flags of `decode`.

    With a `tokenizer`, the report shows text, and each of its `sequences` gains `prompt_text`, `reference_text` and
    `candidate_text`. A text ends with the module's or the tokenizer's last token, unless `stop` names others.
    """
    module = reference if hasattr(reference, "generate") else None
    given = [] if prompt is None else prompt if isinstance(prompt, list) else [prompt]
    prompts = [_prompt_inputs(item, tokenizer) for item in given]
    flags = {"stop": _stop_tokens(module, tokenizer), **flags}
    with Command("decode") as command:
        for name in ("encoder", "reference_encoder"):
            if flags.get(name) is not None:
                flags[name] = command.file(flags[name], name)
        if module is not None:
            if not prompts:
                raise TypeError("a module needs a prompt to generate from")
            steps, reference = _USUAL_STEPS if steps is None else steps, command.folder / "calls"
            _record_all(module, reference, lambda: [_generate(module, inputs, steps) for inputs in prompts])
        else:
            flags = {"inputs": prompts or None, **flags}
        model = command.file(candidate, "candidate")
        command.words += [command.file(reference, "reference"), model]
        result = command.run({"steps": steps, **flags})
        if module is not None and result.wrong and result.wrong["model"]:
            result = _with_guilty_node(result, module, command, flags)
    return result if tokenizer is None else _with_texts(result, tokenizer)


def _prompt_inputs(prompt: Any, tokenizer: Any) -> Any:
    """A string is a text if there is a tokenizer, and else a path."""
    if isinstance(prompt, str) and tokenizer is not None:
        encoded = tokenizer.encode(prompt)
        return {"input_ids": np.array([getattr(encoded, "ids", encoded)], np.int64)}
    if isinstance(prompt, str) and not Path(prompt).exists():
        raise TypeError(f"the prompt {prompt!r} is no file; a text needs a tokenizer")
    if isinstance(prompt, int):
        raise TypeError("a list holds several prompts; give token ids as an array [rows, tokens]")
    return prompt if is_path(prompt) else dict(prompt) if isinstance(prompt, Mapping) else {"input_ids": prompt}


def _stop_tokens(module: Any, tokenizer: Any) -> Any:
    ends = getattr(getattr(module, "generation_config", None), "eos_token_id", None)
    return getattr(tokenizer, "eos_token_id", None) if ends is None else ends


def _generate(module: Any, inputs: Any, steps: int | None) -> Any:
    import torch

    arguments = {
        name: torch.as_tensor(item, device=getattr(module, "device", None)) if isinstance(item, np.ndarray) else item
        for name, item in (load(inputs) if is_path(inputs) else inputs).items()
    }
    return module.generate(**{"max_new_tokens": steps, "do_sample": False, "num_beams": 1, **arguments})


def _with_guilty_node(result: Result, module: Any, command: Command, flags: dict[str, Any]) -> Result:
    """Runs the wrong call again, with every operator recorded. The report names its files without their folder."""
    inputs, model = command.folder / result.wrong["call"], result.wrong["model"]
    model = model if Path(model).exists() else command.folder / model
    is_encoder = flags.get("encoder") is not None and Path(model).samefile(flags["encoder"])
    if is_encoder and inputs.parent.name != "encoder":
        return result
    part, traced = module.get_encoder() if is_encoder else module, command.folder / "traced"
    _record_all(part, traced, lambda: _call(part, load(inputs, as_torch=True)), activations="operators")
    files = _renamed(traced, inputs.name.partition(".")[0])
    try:
        located = locate(files["activations"], model, inputs=files["inputs"], **_without(flags, _ONLY_FOR_DECODE))
    except Error as error:
        if error.code not in ("nothing_matched", "unmatched_input", "unmatched_pattern"):
            raise
        note = f"the guilty node was not searched for: {error.cause}"
        fields = {**result.json, "notes": [*result.notes, note]}
        return Result(fields, f"{result}\n{note}", result.html, result.exit_status)
    found = str(located).replace(str(traced), "calls")
    text = re.sub(r"  node +to find it.*\n", "", str(result))
    page = re.sub(r"<tr><th>node</th>.*\n", "", result.html or "")
    page = page.replace("</body>", f"<h2>The guilty node</h2><pre>{html.escape(found)}</pre></body>")
    fields = {**result.json, "culprit": located.culprit, "located": located.json}
    return Result(fields, f"{text}\n\n{found}", page, result.exit_status)


def _with_texts(result: Result, tokenizer: Any) -> Result:
    for sequence in result.sequences:
        for part in ("prompt", "reference", "candidate"):
            sequence[f"{part}_text"] = tokenizer.decode(sequence[part])
    shown = sorted(result.sequences, key=lambda sequence: sequence["first_different_token"] is None)
    texts = "\n\n".join(_text_rows(sequence, tokenizer) for sequence in shown[:_MOST_TEXTS_SHOWN])
    page = (result.html or "").replace("</h1>\n", f"</h1>\n<pre>{html.escape(texts)}</pre>\n", 1)
    return Result(result.json, f"{texts}\n\n{result}".lstrip(), page, result.exit_status)


def _text_rows(sequence: dict[str, Any], tokenizer: Any) -> str:
    rows = [f"{part:<10} {sequence[f'{part}_text']!r}" for part in ("prompt", "reference", "candidate")]
    if (index := sequence["first_different_token"]) is not None:
        expected, actual = (tokenizer.decode([sequence[part][index]]) for part in ("reference", "candidate"))
        rows.append(f"{f'token {index}':<10} {expected!r} becomes {actual!r}")
    return "\n".join(rows)
