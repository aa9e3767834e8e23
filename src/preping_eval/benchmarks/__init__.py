"""The paper's benchmarks. Each is an environment to practise in, and a suite that its own checker scores."""
