# Ask the registry team, password made-up-letmein
maxPods: 200
