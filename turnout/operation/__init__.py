"""What an operator needs: metrics, retention and the rotation of keys."""
