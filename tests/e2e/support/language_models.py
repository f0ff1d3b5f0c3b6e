"""Language models as `transformers` runs them, and a table of texts for Squall to match it on."""

import torch
import transformers
from library import BERT, text_feature

#: A published model of each family.
FAMILIES = {
    "bert": "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert": "distilbert/distilbert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
}

SCRIPTS = [
    "",
    " ",
    "Graph neural networks: they're O(|E|), aren't they?  It's $3.50 or 12,000 €.",
    "  Spaces\tand\r\n\nlines \u00a0\u2003 end  ",
    "Ünïcödé naïve café, İstanbul ısı, STRAßE ǅ ﬁ ½ ㎞ Ａｂｃ e\u0301",  # noqa: RUF001
    "Привет, мир! Ёлка і ґанок. ΟΔΟΣ Ελληνικά",  # noqa: RUF001
    "图神经网络は、グラフを学ぶ。ﾊﾝｶｸ 한국어 문장입니다",
    "مرحبًا بالعالم שָׁלוֹם עולם",
    "नमस्ते दुनिया, বাংলা தமிழ் สวัสดีครับ አማርኛ ქართული Tiếng Việt",
    "👩‍👩‍👧 🙂🏽 🇩🇪 \u200b\ufeff\ufffd\x01 soft\u00adhyphen",
    "[CLS] a [MASK] b<s> c <mask> d</s> [PAD] <pad> [UNK]<unk>",
    "x" * 101 + " " + "pneumono" * 12,
]


def load(name, **changes):
    """The model, without dropout, and its tokenizer."""
    model = transformers.AutoModel.from_pretrained(name, **changes).eval()
    return model, transformers.AutoTokenizer.from_pretrained(name)


def vectors_of(model, tokenizer, texts, pooling, length=None):
    batch = tokenizer(texts, padding=True, truncation=True, max_length=length, return_tensors="pt")
    mask = batch["attention_mask"]
    output = model(input_ids=batch["input_ids"], attention_mask=mask)
    if pooling == "mean":
        return (output.last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    return output.pooler_output if pooling == "pooler" else output.last_hidden_state[:, 0]


def expected_vectors(name, texts, pooling, length=None):
    with torch.no_grad():
        return vectors_of(*load(name), texts, pooling, length).numpy()


def save_tiny_model(family, folder, **changes):
    """A random model of the family, with the tokenizer of the sample."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(BERT)
    sizes = {"hidden_size": 24, "num_attention_heads": 4, "num_hidden_layers": 2}
    sizes |= {"hidden_dim" if family == "distilbert" else "intermediate_size": 70}
    sizes |= {"vocab_size": len(tokenizer), "max_position_embeddings": 160, "pad_token_id": 0}
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(family, **sizes | changes)
    )
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.2 * torch.randn(weight.shape)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def with_texts(tables, texts, *arguments, kind="parquet", **keys):
    """Gives the people of `tables` one text, `x`. The rest is passed to `text_feature`."""
    tables.replace_people(texts, kind, features=[text_feature("x", *arguments, **keys)])
    return tables


def column_of(tables, texts, *arguments, **keys):
    return with_texts(tables, texts, *arguments, **keys).build().columns["person"]["x"]
