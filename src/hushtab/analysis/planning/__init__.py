"""What a budget is likely to buy, from public knowledge alone. No private row is read here."""
