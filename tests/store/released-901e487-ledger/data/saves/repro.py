with open("loss.txt", "w") as file:
    file.write("0.25\n")
print("saved")
