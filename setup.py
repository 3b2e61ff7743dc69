"""Installs the Python package with pip. colcon uses CMakeLists.txt instead."""

from setuptools import find_packages, setup

# The community ROS wheels under-declare their dependencies, hence the long list.
ROS_WHEELS = [
    "rclpy[fastrtps]",
    "common-interfaces",
    "rosidl-default-generators",
    "rosidl-core-generators",
    "python-cmake-module",
    "ament-package",
    "ament-cmake",
    "ament-cmake-include-directories",
    "ament-cmake-ros",
    "ament-cmake-gmock",
    "ament-cmake-gtest",
    "ament-cmake-pytest",
]

setup(
    name="onecanvas_ros",
    version="0.1.0",
    description="Answers spatial questions about a robot's surroundings from RGB-D frames and TF.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["onecanvas_ros*"]),
    package_data={
        "onecanvas_ros": [
            "evaluation/report.html",
            "objects/vocabulary.txt",
            "checkpoints/*/*",
            "training/question_parser/wordings/*.yaml",
        ]
    },
    install_requires=[
        "accelerate>=1.10",
        "av>=14",  # decodes H.264 and H.265
        "backports.zstd; python_version < '3.14'",
        "beautifulsoup4>=4.12",
        "embreex>=4.4; platform_machine == 'x86_64'",
        "huggingface_hub>=1.5",
        "jinja2>=3.1",
        "numpy>=1.25",
        "opencv-python-headless>=4.8",
        "packaging>=24.2",  # PyTorch brings a setuptools that fails with Ubuntu 22.04's own
        "peft>=0.18",
        "pillow>=10",
        "protobuf>=4.21",  # for SigLIP's tokenizer
        "psutil>=5.9",
        "pydantic>=2.7",
        "rosbags>=0.11.9",
        "ruamel.yaml>=0.18",
        "safetensors>=0.4",
        "scipy>=1.11",
        "sentencepiece>=0.2",  # for SigLIP's tokenizer
        "timm>=1.0",  # for DETR's backbone
        "tokenizers",
        "torch>=2.10",
        "torchvision",  # for transformers' image processors
        "tqdm>=4.66",
        "transformers>=5.17,<6",
        "typer>=0.16",
    ],
    extras_require={
        "ros": ["setuptools", "catkin-pkg", *(f"ros-jazzy-{name}" for name in ROS_WHEELS)],
        # A system's older pandas would satisfy datasets, but cannot be imported with NumPy 2.
        "train": ["datasets>=4.7", "pandas>=2.2.2", "tensorboard>=2.17", "trl>=1.14,<2"],
        "benchmarks": ["pyarrow>=15"],
        # For Depth Anything 3, which itself comes from requirements-da3.txt.
        "da3": ["addict", "einops", "omegaconf"],
        "mcp": ["mcp>=2.3"],  # the last for Python 3.10
        "nf4": ["bitsandbytes>=0.49"],
        "dev": ["hypothesis", "import-linter", "mypy", "pytest>=8", "pytest-xdist", "ruff"],
    },
    entry_points={"console_scripts": ["onecanvas=onecanvas_ros.cli:main"]},
)
