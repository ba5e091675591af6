"""Trains the Wave-U-Net denoiser."""
