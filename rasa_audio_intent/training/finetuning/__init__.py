"""Fine-tunes an audio encoder by teacher-student distillation."""
