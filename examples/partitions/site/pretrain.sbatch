#!/bin/bash
#SBATCH --partition=a100
#SBATCH --nodes=4
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=12
#SBATCH --time=1-00:00:00
#SBATCH --container-image=example.com/pretrain:3

srun python pretrain.py
