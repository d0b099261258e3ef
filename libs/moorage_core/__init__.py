"""The pure core: model, job DB, decide, apply and the round."""
