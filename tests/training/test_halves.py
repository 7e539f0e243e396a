import threading

import pytest
import torch
from planted import RATE, noise
from torch.testing import assert_close

from isogloss import IsoglossTrainer, IsoglossTrainingArguments
from isogloss.training.halves import Halves, can_be_halved


@pytest.fixture
def two_cores():
    cores = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(cores)


def stepped(model, batch, halved):
    """The loss and the gradients of one step, and the clips in each of its parts."""
    sizes, halves = [], Halves()

    def step(inputs):
        sizes.append(len(inputs["labels"]))
        loss = model(**inputs, num_items_in_batch=(batch["labels"] >= 0).sum()).loss
        loss.backward()
        return loss.detach()

    torch.manual_seed(0)
    model.zero_grad()
    loss = halves.run(step, batch) if halved else step(batch)
    halves.close()
    return [loss, *(weight.grad for weight in model.parameters() if weight.requires_grad)], sorted(sizes)


@pytest.fixture
def model_and_batch(new_model):
    model, processor = new_model()
    clips = [noise(1.3), noise(0.6, 1), noise(0.9, 2)]
    inputs = processor(clips, ["ab ko", "an", "bon"], sampling_rate=RATE, return_tensors="pt")
    prefix = model.encode_prefix(inputs["input_features"], inputs["attention_mask"])
    return model.train(), {"prefix": prefix, "labels": inputs["labels"]}


def test_the_halves_add_up_to_the_whole_step(model_and_batch, two_cores):
    model, batch = model_and_batch
    model.set_noise(0.0)
    halved, sizes = stepped(model, batch, halved=True)
    assert sizes == [1, 2] and torch.get_num_threads() == 2
    assert_close(halved, stepped(model, batch, halved=False)[0], atol=1e-5, rtol=1e-4)


def test_a_noisy_step_is_the_same_every_time(model_and_batch, two_cores):
    model, batch = model_and_batch
    first, *others = (stepped(model, batch, halved=True)[0] for _ in range(5))
    for other in others:
        assert_close(other, first, atol=0, rtol=0)
    model.set_noise(0.0)
    assert stepped(model, batch, halved=True)[0][0] != first[0]


def test_the_trainer_halves_its_steps_and_repeats_itself(new_model, train_csv, tmp_path, two_cores):
    weights, threads = [], set()
    for _ in range(2):
        model, processor = new_model(num_layers=1)
        model.lm_head.register_forward_hook(lambda *_: threads.add(threading.get_ident()))
        args = IsoglossTrainingArguments(tmp_path, max_steps=6, batch_seconds=6, speeds=[1], save_strategy="no")
        args.noise_warmup_epochs = 0
        IsoglossTrainer(model, args, None, train_csv, None, processor).train()
        weights.append(model.state_dict())
    assert len(threads - {threading.get_ident()}) >= 2
    assert_close(*weights, atol=0, rtol=0)


def test_only_a_head_is_halved(new_model):
    assert can_be_halved(new_model()[0])
    assert not can_be_halved(new_model(tune="adapters")[0])
