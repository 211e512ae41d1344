"""The back end "convolo" of torch.compile. `backend` is the way in."""
