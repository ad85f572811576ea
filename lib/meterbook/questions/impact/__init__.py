"""What would a change to a pipeline cost?"""
