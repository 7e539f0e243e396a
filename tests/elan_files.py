"""ELAN files as a field worker would have them, made and edited with a library that isogloss does not use."""

import numpy as np
import pympi
from planted import quiet, speak, write_wav


def write_story(folder, spoken, typed, offset=0, name="story"):
    """A recording of the sentences `spoken`, and a file with `ref@A` above `tx@A`, which has those `typed`."""
    document, parts, time = pympi.Eaf(), [quiet(offset / 1000 + 1)], 1000
    document.remove_tier("default")
    document.add_linguistic_type("text", "Symbolic_Association", timealignable=False)
    document.add_tier("ref@A")
    document.add_tier("tx@A", "text", parent="ref@A", part="Ana")
    for number, (text, written) in enumerate(zip(spoken, typed, strict=True)):
        parts += [speech := speak(text, number), quiet(7, number)]
        document.add_annotation("ref@A", time, time + len(speech) // 16, f"{number:03}")
        if written is not None:
            document.add_ref_annotation("tx@A", "ref@A", time + 1, written)
        time += len(speech) // 16 + 7000
    folder.mkdir(exist_ok=True)
    write_wav(folder / f"{name}.wav", np.concatenate(parts))
    document.add_linked_file(f"file:///D:/field/{name}.wav", f"./{name}.wav", "audio/x-wav", offset)
    document.to_file(str(folder / f"{name}.eaf"))
    return folder / f"{name}.eaf"


def texts(path, tier):
    return [annotation[2] for annotation in sorted(pympi.Eaf(str(path)).get_annotation_data_for_tier(tier))]


def retype(path, tier, index, text):
    """Change one annotation, and save the whole file anew."""
    document = pympi.Eaf(str(path))
    aligned, references, *_ = document.tiers[tier]
    annotations, place = (aligned, 2) if aligned else (references, 1)
    key = list(annotations)[index]
    annotations[key] = (*annotations[key][:place], text, *annotations[key][place + 1 :])
    path.unlink()
    document.to_file(str(path))
