"""From a query to its answer: the engine, its worker, batching and the prefix cache."""
