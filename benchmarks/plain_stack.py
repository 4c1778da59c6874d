"""The models of the obvious build: scikit-learn's scaler and PCA, and a torch step for every batch."""

import numpy as np
import torch
from sklearn.decomposition import IncrementalPCA
from sklearn.preprocessing import StandardScaler
from torch import nn


class PlainStack:
    def __init__(self, features: int) -> None:
        torch.set_num_threads(1)
        torch.manual_seed(0)
        code = max(features // 4, 1)
        self.scaler = StandardScaler()
        self.pca = IncrementalPCA(n_components=code)
        self.network = nn.Sequential(
            *(nn.Linear(features, 64), nn.Tanh(), nn.Linear(64, code)),
            *(nn.Linear(code, 64), nn.Tanh(), nn.Linear(64, features)),
        )
        self.optimiser = torch.optim.Adam(self.network.parameters(), lr=1e-3)

    def score_then_learn(self, rows: np.ndarray) -> np.ndarray:
        scores = self.score(rows) if hasattr(self.pca, "components_") else np.full(len(rows), np.nan)
        self.learn(rows)
        return scores

    def score(self, rows: np.ndarray) -> np.ndarray:
        scaled = self.scaler.transform(rows)
        with torch.no_grad():
            decoded = self.network(torch.from_numpy(scaled).float()).numpy()
        projected = self.pca.inverse_transform(self.pca.transform(scaled))
        return ((scaled - projected) ** 2 + (scaled - decoded) ** 2).mean(axis=1)

    def learn(self, rows: np.ndarray) -> None:
        scaled = self.scaler.partial_fit(rows).transform(rows)
        if hasattr(self.pca, "components_") or len(rows) >= self.pca.n_components:
            with np.errstate(divide="ignore", invalid="ignore"):  # a first batch may be constant
                self.pca.partial_fit(scaled)
        inputs = torch.from_numpy(scaled).float()
        self.optimiser.zero_grad()
        nn.functional.mse_loss(self.network(inputs), inputs).backward()
        self.optimiser.step()
