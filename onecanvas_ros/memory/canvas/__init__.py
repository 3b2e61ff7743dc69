"""The panorama of tokens that is built from keyframes."""
