"""TRL's GRPO, on a tiny random language model. It resumes with --resume."""

import sys

import tqdm
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast, set_seed
from trl import GRPOConfig, GRPOTrainer

WORDS = ["<pad>", "<end>", *"0123456789"]


def count_sevens(completions, **columns):
    return [float(completion.count("7")) for completion in completions]


def make_trainer():
    tqdm.tqdm.monitor_interval = 0  # One thread is enough.
    set_seed(0)
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokens = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 1}
    settings = GRPOConfig(
        output_dir="out",
        use_cpu=True,
        bf16=False,
        max_steps=100_000,
        per_device_train_batch_size=4,
        num_generations=4,
        max_completion_length=4,
        learning_rate=1e-4,
        save_steps=30,
        save_total_limit=2,
        report_to="none",
        disable_tqdm=True,
    )
    return GRPOTrainer(
        model=GPT2LMHeadModel(GPT2Config(n_positions=16, n_embd=16, n_layer=1, n_head=2, **tokens)),
        processing_class=PreTrainedTokenizerFast(
            tokenizer_object=words, pad_token="<pad>", eos_token="<end>"
        ),
        reward_funcs=count_sevens,
        args=settings,
        train_dataset=Dataset.from_dict({"prompt": [f"{n // 10} {n % 10}" for n in range(100)]}),
    )


if __name__ == "__main__":
    make_trainer().train(resume_from_checkpoint="--resume" in sys.argv)
