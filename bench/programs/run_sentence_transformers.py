"""Usage: run_sentence_transformers.py MODEL PAPERS MOST_TOKENS

Logs the embedding of all titles as one step. Importing and loading are not counted.
"""

import sys

import pyarrow.parquet as pq
from sentence_transformers import SentenceTransformer
from step_clock import StepClock

model = SentenceTransformer(sys.argv[1], device="cpu")
model.max_seq_length = int(sys.argv[3])
titles = pq.read_table(sys.argv[2])["title"].to_pylist()
clock = StepClock()
model.encode(titles)
clock.tick()
