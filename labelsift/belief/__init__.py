"""What the evidence adds up to: how far each party can be believed, the chance of each class, and what models learn."""
