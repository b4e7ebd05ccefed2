"""GRPO with TRL, on a tiny random language model that is rewarded for short answers."""

from pathlib import Path

from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed
from transformers.trainer_utils import get_last_checkpoint
from trl import GRPOConfig, GRPOTrainer

WORDS = ["<pad>", "<end>", *"abcdefghijklmn"]


def brevity(completions, **columns):
    return [-float(len(completion)) for completion in completions]


def make_tokenizer():
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<end>")


def make_model():
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
    tokens = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    return LlamaForCausalLM(LlamaConfig(num_attention_heads=2, **sizes, **tokens))


def main(resumes="everything"):
    set_seed(0)
    last = get_last_checkpoint("out") if Path("out").is_dir() else None
    config = GRPOConfig(
        output_dir="out",
        use_cpu=True,
        bf16=False,
        max_steps=100_000,
        per_device_train_batch_size=4,
        num_generations=4,
        max_completion_length=6,
        learning_rate=1e-4,
        save_steps=30,
        save_total_limit=2,
        report_to="none",
    )
    trainer = GRPOTrainer(
        model=LlamaForCausalLM.from_pretrained(last)
        if last and resumes == "weights"
        else make_model(),
        processing_class=make_tokenizer(),
        reward_funcs=brevity,
        args=config,
        train_dataset=Dataset.from_dict(
            {"prompt": [f"{a} {b}" for a in WORDS[2:] for b in WORDS[2:]]}
        ),
    )
    trainer.train(resume_from_checkpoint=last if resumes == "everything" else None)
