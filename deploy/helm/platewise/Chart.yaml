apiVersion: v2
name: platewise
description: Triton on GPUs, turning photos of meals into their ingredients and nutrition
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
