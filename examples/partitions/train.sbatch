#!/bin/bash
#SBATCH --job-name=train
#SBATCH --nodes=1
#SBATCH --gpus=a100:2
#SBATCH --cpus-per-task=40
#SBATCH --mem-per-gpu=64G
#SBATCH --time=1-00:00:00

module purge
#SBATCH --requeue
srun python train.py
